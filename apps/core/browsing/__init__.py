"""The API in a browser. Its pages are drawn from the OpenAPI document, so they cannot drift."""
