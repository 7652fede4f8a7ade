"""Values as styled text. Styles are the names in `theme`, and outside text goes through `plain`."""
