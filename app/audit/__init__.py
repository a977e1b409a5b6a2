"""The tamper-evident log, and the API keys that share its database."""
