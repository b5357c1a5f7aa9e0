"""Profile filters and standard roughness parameters."""
