"""The statistics behind the gate, as pure functions on arrays."""
