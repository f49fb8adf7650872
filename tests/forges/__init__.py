"""GitHub and GitLab as their documents describe them, over real git repositories."""
