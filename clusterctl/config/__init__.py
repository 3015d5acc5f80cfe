"""From YAML documents to the typed settings of one context."""
