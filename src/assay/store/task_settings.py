"""Changes to a labelling task after it was drawn. Its items and labels are never changed."""

from collections.abc import Mapping

import msgspec
from sqlalchemy import select

from assay.store.database import Store
from assay.store.labelling import as_json
from assay.store.tables import tasks


def change_task(store: Store, task_id: str, values: Mapping[str, object]) -> None:
    """Set some fields of a task's record."""
    with store.writing(exclusive=True) as connection:
        content = connection.execute(select(tasks.c.content).where(tasks.c.id == task_id)).scalar_one()
        changed = as_json(msgspec.json.decode(content) | values)
        connection.execute(tasks.update().where(tasks.c.id == task_id).values(content=changed))
