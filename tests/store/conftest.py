from support.postgres import location, postgres, postgres_server

__all__ = ["location", "postgres", "postgres_server"]
