"""JAX's transforms over object graphs.

All of them work alike. The arguments are flattened, and only arrays cross into JAX. Inside, a `Scope` builds a copy of
the arguments for the function to run on. What the function did to that copy comes out as `Changes` and more arrays,
and is replayed on the caller's objects.
"""
