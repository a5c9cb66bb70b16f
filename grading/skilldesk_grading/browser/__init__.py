"""A real browser for web tasks. Only the child process imports BrowserGym and Playwright."""
