"""Annotated patches: loading, validation, splitting and sampling."""
