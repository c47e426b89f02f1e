"""How much of upstream each commit of the fork holds, told by ancestry, by trailers or by content."""
