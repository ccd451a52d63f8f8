"""Running the DAG's tasks on a Ray cluster."""
