"""Table definitions, one module per subject. Every change needs a migration in `migrations/versions`."""

import pkgutil
from importlib import import_module

from sqlalchemy import BigInteger, Integer, MetaData

metadata = MetaData(naming_convention={"ix": "ix_%(table_name)s_%(column_0_N_name)s"})

# SQLite numbers rows by itself only when the key is spelled INTEGER.
Serial = BigInteger().with_variant(Integer, "sqlite")


def whole_schema() -> MetaData:
    """Load every module of tables, and return the schema that they make up."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return metadata
