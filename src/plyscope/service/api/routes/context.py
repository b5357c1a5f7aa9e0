"""Access to the service's state from a route handler."""

from fastapi import Request

from plyscope.service.state import ServiceState


def get_state(request: Request) -> ServiceState:
    """Return the state of the service that received a request.

    Parameters
    ----------
    request
        The request.

    Returns
    -------
    ServiceState
        The state that the service stored in the application at start-up.
    """
    state: ServiceState = request.app.state.service
    return state
