"""The files with which a tenant's tools reach a booking's nodes."""
