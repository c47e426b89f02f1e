"""Variables, under the name that NNX has for their module."""

from jaxweave._core.placement import use_eager_sharding, using_eager_sharding
from jaxweave._core.type_names import register_variable_name, variable_name_from_type, variable_type_from_name
from jaxweave._core.variable import (
    BatchStat,
    Cache,
    Intermediate,
    Param,
    Perturbation,
    Variable,
    VariableMetadata,
    with_metadata,
)

__all__ = [
    "BatchStat",
    "Cache",
    "Intermediate",
    "Param",
    "Perturbation",
    "Variable",
    "VariableMetadata",
    "register_variable_name",
    "use_eager_sharding",
    "using_eager_sharding",
    "variable_name_from_type",
    "variable_type_from_name",
    "with_metadata",
]
