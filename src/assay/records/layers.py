"""Which part of a product a metric watches, so that a failure can be pinned on one."""

from typing import Literal

Layer = Literal["retrieval", "tools", "generation", "outcome", "service"]
"""`generation` is what the generator alone decides, such as format or faithfulness. `outcome` is the end result, which
a fault in any layer can spoil. `service` (latency, cost) is never attributed.
"""

Cause = Literal["retrieval", "tools", "generation", "undetermined"]

Aspect = Literal["cited", "supported", "correct"]
"""Three questions that are never merged: an answer can cite, and faithfully repeat, a document that is out of date."""

Mode = Literal["end_to_end", "generator_only"]
