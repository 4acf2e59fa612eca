"""JSON documents under a namespace and a key, as LangGraph stores them. Each is a memory of one user."""
