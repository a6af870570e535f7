"""How far along a workflow or a DAG is, and when it should end."""
