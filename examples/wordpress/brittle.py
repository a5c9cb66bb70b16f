"""sturdy.py's skills on three assumptions, each of which one kind of shift breaks."""

import sturdy


class Agent(sturdy.Agent):
    def search(self, words):
        """The theme has a search box. The other one, under `tgt`, has none on its front page."""
        yield from self.submit("searchbox", "Search", words, "Search")

    def results(self):
        """The markup stays as it is. Under `-perc`, elements gain classes."""
        title = '[class="entry-header"] > [class="entry-title default-max-width"] > a'
        return {a.inner_text(): a.get_attribute("bid") for a in self.obs.page.locator(title).all()}

    def do(self, action):
        """A click lands. Under `-exec`, an overlay is in its way."""
        yield action()
        if self.obs.last_action_error:
            raise sturdy.Stuck(self.obs.last_action_error)
