"""How far along workflows and DAGs are, and what their jobs should request."""
