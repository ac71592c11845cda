"""Refusing work that would not fit in memory, before it starts."""

# Below this, asking the system costs more than the allocation.
_ALWAYS_FITS = 32 * 2**20


def free_memory() -> int:
    """Return the bytes that this process can still allocate, under the machine's memory and its own cap."""
    import psutil

    free = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        cap, _ = process.rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            free = min(free, cap - process.memory_info().vms)
    return max(int(free), 0)


def require_memory(size: float, what: str, remedy: str) -> None:
    """Raise ``ValueError`` if ``size`` bytes are more than half of the free memory."""
    if size > _ALWAYS_FITS and size > (free := free_memory()) / 2:
        raise ValueError(
            f"{what} would take {size / 1e9:,.2f} GB, more than half of the {free / 1e9:,.2f} GB that is free. {remedy}"
        )
