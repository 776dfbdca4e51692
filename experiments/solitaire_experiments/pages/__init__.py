"""The HTML that `review --html` and the browser app share."""
