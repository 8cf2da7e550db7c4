"""The application services that the web pages, API, CLI and jobs share."""
