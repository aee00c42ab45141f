"""A kernel cannot raise an exception. It notes the first fault, and Python raises it afterwards."""

from swarm.backend.kernel import Array, Record, device

FAULT_SIZE = 5  # the code of its message, and four numbers to put in that


@device
def refuse(arrays: Record, code: int, a: float, b: float, c: float, d: float) -> None:
    fault = arrays.fault
    if not fault[0]:
        fault[0], fault[1], fault[2], fault[3], fault[4] = code, a, b, c, d


@device
def checked(arrays: Record, index: int, length: int, code: int) -> int:
    """The index, or else 0, so that a mistake in the rules overwrites nothing outside a world."""
    if -length <= index < length:
        return index
    refuse(arrays, code, index, length, 0, 0)
    return 0


@device
def checked_item(arrays: Record, whole: Array, index: int, code: int) -> tuple[Array]:
    """In a tuple, as a translated function returns its value."""
    return (whole[checked(arrays, index, len(whole), code)],)
