"""Named volumes in the engine."""

from generator.engine.client import Engine


def exists(engine: Engine, name: str) -> bool:
    with engine.doing(f"inspect the volume {name}", missing_ok=True):
        return bool(engine.api.inspect_volume(name))
    return False


def remove_unless_used(engine: Engine, name: str) -> bool:
    """Removes a volume, and says whether it went: a container keeps it."""
    with engine.doing(f"remove the volume {name}", missing_ok=True):
        if engine.api.containers(all=True, filters={"volume": name}):
            return False
        engine.api.remove_volume(name)
    return True
