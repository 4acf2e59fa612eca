"""Recall: from a query to a prompt block and its trace. Start reading at `pipeline.run_recall`."""
