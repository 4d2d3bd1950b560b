"""The project uses Kedro's default settings."""
