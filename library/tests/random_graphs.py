"""Random graphs, random programs over them, and a description of a graph that owes nothing to the library's walk."""

import random

import jax
import numpy as np

import jaxweave as nnx
from tests.support import Box, Frozen, Pair, Record

STATICS = [1, 1.0, True, 2, "text", None, len]
NAMES = ["b", "a", "d", "c"]


def is_array(value):
    return isinstance(value, jax.Array | np.ndarray)


def random_graph(seed, scale=1.0):
    """A Module with every kind of container, shared references and cycles. `scale` changes only the arrays."""
    rng = random.Random(seed)
    shareable = []

    def array():
        return np.float32(scale) * np.array([rng.randint(1, 4), rng.randint(1, 4)], np.float32)

    def keep(value):
        shareable.append(value)
        return value

    def value(depth):
        choices = ["param", "param", "stat", "array", "static", "shared"]
        choice = rng.choice(
            choices + ["box", "list", "dict", "tuple", "pair", "record", "frozen", "List", "Dict"] * depth
        )
        count = rng.randint(0, 3)
        if choice in ("box", "dict", "Dict"):
            node = keep({"box": Box, "dict": dict, "Dict": nnx.Dict}[choice]())
            for key in rng.sample(NAMES if choice == "box" else [*NAMES, 10, 2], count):
                put(node, key, value(depth - 1))
            return node
        if choice in ("list", "List"):
            node = keep([] if choice == "list" else nnx.List())
            node.extend([value(depth - 1) for _ in range(count)])
            return node
        return {
            "param": lambda: keep(nnx.Param(array(), **rng.choice([{}, {}, {"note": count}]))),
            "stat": lambda: keep(nnx.BatchStat(array())),
            "array": array,
            "static": lambda: rng.choice(STATICS),
            "shared": lambda: rng.choice(shareable),
            "tuple": lambda: tuple(value(depth - 1) for _ in range(count)),
            "pair": lambda: Pair(value(depth - 1), value(depth - 1)),
            "record": lambda: keep(Record(value(depth - 1))),
            "frozen": lambda: keep(Frozen(value(depth - 1))),
        }[choice]()

    root = keep(Box(w=keep(nnx.Param(array()))))
    for name in NAMES:
        setattr(root, name, value(3))
    return root


def entries(node):
    """The keys and children of a container in their own order, or None for anything else."""
    if isinstance(node, list | tuple | nnx.List):
        return list(enumerate(node))
    if isinstance(node, dict | nnx.Dict):
        return list(node.items())
    return list(vars(node).items()) if isinstance(node, Box | Record | Frozen) else None


def put(node, key, value):
    setattr(node, key, value) if isinstance(node, Box | Record) else node.__setitem__(key, value)


def objects(root):
    """Every container and Variable, once. The order does not depend on that of any keys."""
    found = {}

    def visit(node):
        if isinstance(node, tuple) or id(node) not in found:
            if isinstance(node, nnx.Variable) or (entries(node) is not None and not isinstance(node, tuple)):
                found[id(node)] = node
            for _, child in sorted(entries(node) or (), key=lambda entry: str(entry[0])):
                visit(child)

    visit(root)
    return list(found.values())


def describe(root, read=lambda array: np.asarray(array).tolist()):
    """Types, order, sharing and values, as nested lists that can be compared."""
    numbers = {}

    def visit(node):
        if is_array(node) or isinstance(node, jax.ShapeDtypeStruct):
            return read(node)
        if entries(node) is None and not isinstance(node, nnx.Variable):
            return repr(node)
        if not isinstance(node, tuple):
            if id(node) in numbers:
                return f"same as #{numbers[id(node)]}"
            numbers[id(node)] = len(numbers)
        if isinstance(node, nnx.Variable):
            return [type(node).__name__, visit(node.value), node.get_metadata()]
        return [type(node).__name__, [(key, visit(child)) for key, child in entries(node)]]

    return visit(root)


def total(root):
    """A number that depends on every array and static, and on where each is."""
    result = 0.0
    for number, node in enumerate(objects(root)):
        if isinstance(node, nnx.Variable):
            result += (number % 3 + 1) * node[...].sum() + len(node.get_metadata())
        for place, (_, child) in enumerate(entries(node) or ()):
            result += (place + 1) * (child.sum() if is_array(child) else len(type(child).__name__))
    return result


def change_values(seed, root, x):
    """Writes to a few Variables and bare arrays."""
    rng = random.Random(seed)
    for _ in range(3):
        node = rng.choice(objects(root))
        if isinstance(node, nnx.Variable):
            node[...] = 2 * node[...] + x
        elif not isinstance(node, Frozen):
            for key, child in entries(node):
                if is_array(child):
                    put(node, key, child + x)
                elif type(child) is tuple:
                    put(node, key, tuple(part - x if is_array(part) else part for part in child))
    return total(root)


def change_structure(seed, root, x):
    """Adds, removes, replaces and shares things, and writes to some."""
    rng = random.Random(seed)
    change_values(seed, root, x)
    known = objects(root)
    for _ in range(3):
        node = rng.choice(known)
        new = rng.choice([nnx.Cache(x + 1), x + 2, rng.choice(STATICS), rng.choice(known), [nnx.Param(x)], Box(v=x)])
        if isinstance(node, nnx.Variable):
            node.set_metadata(rng.choice([{}, {"edited": True}]))
        elif isinstance(node, list | nnx.List):
            rng.choice([node.reverse, node.clear, lambda node=node, new=new: node.insert(0, new)])()
        elif isinstance(node, Record):
            node.item = new
        elif not isinstance(node, Frozen):
            key = rng.choice(NAMES)
            if rng.random() < 0.3 and key in dict(entries(node)):
                delattr(node, key) if isinstance(node, Box) else node.pop(key)
            else:
                put(node, key, new)
    return total(root), rng.choice(known)
