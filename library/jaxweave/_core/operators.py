"""Python's operators for Variable: each one acts on the value."""

import dis
import functools
import itertools
import math
import operator
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def unwrap(value: Any) -> Any:
    """The value of a Variable. Anything else is returned as it is."""
    return value.get_value() if isinstance(value, Operators) else value


def _unary(apply: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda self: apply(self.get_value())


def _binary(apply: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda self, other: apply(self.get_value(), unwrap(other))


def _assigns_to_name(frame: types.FrameType) -> bool:
    """Whether the running statement is `y += x`, as opposed to `a.b += x` or `a[i] += x`.

    The first reads as arithmetic on an array, and the others name the place where a Variable is kept. Python calls the
    same method for all, so only the caller's code tells them apart.
    """
    return frame.f_lasti in _name_assignments(frame.f_code)


@functools.lru_cache(maxsize=256)
def _name_assignments(code: types.CodeType) -> frozenset[int]:
    """The offsets of operators that no SWAP follows. It takes one to bring `a` back to the top of the stack."""
    return frozenset(
        offset
        for this, following in itertools.pairwise(dis.get_instructions(code))
        if this.opname == "BINARY_OP" and following.opname != "SWAP"
        for offset in range(this.offset, following.offset)
    )


def _family(apply: Callable[[Any, Any], Any]) -> tuple[Callable[[Any, Any], Any], ...]:
    """The forward, reflected and in-place forms of one operator."""

    def reflected(self: Any, other: Any) -> Any:
        return apply(other, self.get_value())

    def in_place(self: Any, other: Any) -> Any:
        if _assigns_to_name(sys._getframe(1)):
            raise TypeError(
                f"An operator such as += on a bare name would overwrite the {type(self).__name__} that it stands for. "
                "For a new array, write `y = y + x`. To change the Variable, write `y[...] += x`."
            )
        old = self.get_value()
        new = apply(old, unwrap(other))
        if hasattr(old, "shape") and np.shape(new) != old.shape:
            raise ValueError(
                f"An operator such as += cannot change the shape of a {type(self).__name__} from {old.shape} to "
                f"{np.shape(new)}. To do that on purpose, use set_value."
            )
        self.set_value(new)
        return self

    return _binary(apply), reflected, in_place


class Operators:
    __slots__ = ()
    __array_priority__ = 100  # Makes NumPy defer to the reflected operators, which also work on tracers.

    def get_value(self) -> Any:
        raise NotImplementedError

    __add__, __radd__, __iadd__ = _family(operator.add)
    __sub__, __rsub__, __isub__ = _family(operator.sub)
    __mul__, __rmul__, __imul__ = _family(operator.mul)
    __matmul__, __rmatmul__, __imatmul__ = _family(operator.matmul)
    __truediv__, __rtruediv__, __itruediv__ = _family(operator.truediv)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _family(operator.floordiv)
    __mod__, __rmod__, __imod__ = _family(operator.mod)
    __pow__, __rpow__, __ipow__ = _family(operator.pow)
    __lshift__, __rlshift__, __ilshift__ = _family(operator.lshift)
    __rshift__, __rrshift__, __irshift__ = _family(operator.rshift)
    __and__, __rand__, __iand__ = _family(operator.and_)
    __xor__, __rxor__, __ixor__ = _family(operator.xor)
    __or__, __ror__, __ior__ = _family(operator.or_)

    __eq__ = _binary(operator.eq)
    __ne__ = _binary(operator.ne)
    __lt__ = _binary(operator.lt)
    __le__ = _binary(operator.le)
    __gt__ = _binary(operator.gt)
    __ge__ = _binary(operator.ge)
    __hash__ = object.__hash__
    __contains__ = _binary(operator.contains)

    __neg__ = _unary(operator.neg)
    __pos__ = _unary(operator.pos)
    __abs__ = _unary(abs)
    __invert__ = _unary(operator.invert)
    __bool__ = _unary(bool)
    __int__ = _unary(int)
    __float__ = _unary(float)
    __complex__ = _unary(complex)
    __index__ = _unary(operator.index)
    __trunc__ = _unary(math.trunc)
    __floor__ = _unary(math.floor)
    __ceil__ = _unary(math.ceil)
    __len__ = _unary(len)

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self.get_value(), ndigits)

    def __iter__(self) -> Iterator[Any]:
        values: Iterator[Any] = iter(self.get_value())
        return values

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.get_value()(*args, **kwargs)

    def __jax_array__(self) -> jax.Array:
        return jnp.asarray(self.get_value())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.get_value(), dtype=dtype, copy=copy)
