"""`syncbot coverage`: the coverage diff alone, from reports that were made elsewhere."""
