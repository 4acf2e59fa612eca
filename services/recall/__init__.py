"""The down pipeline: from a query to a prompt block and its trace."""
