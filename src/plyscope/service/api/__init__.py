"""The HTTP layer: routes, middleware, authentication and request parsing."""
