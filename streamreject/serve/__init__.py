"""Running the operator as a service: settings, endpoints and the one loop."""
