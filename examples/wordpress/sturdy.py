"""A web agent that needs no model. It finds things by role and name, and closes what is in the way.

It knows a few kinds of request and none of the answers, which it reads from the page.
"""

import ast
import re
from urllib.parse import quote_plus

from skillshift.agents.base import Observation, TaskSpec
from skillshift.agents.events import SkillRecorder

# A line of the accessibility tree, such as: [42] link 'Visiting', url='http://...'
NODE = re.compile(r"""^(\t*)(?:\[(\w+)\] )?(\w+) ('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(.*)""", re.M)
REQUESTS = {
    r'Open "(.+)"\.': "open_post",
    r'Search the site for "(.+)"\.': "search",
    r'Show all posts in the category of "(.+)"\.': "open_category",
    r'What (.+) does "(.+)" give\?': "read_fact",
    r'On what date was "(.+)" published\?': "read_date",
    r'Which posts mention "(.+)"\?': "list_matches",
    r"Which post is still a draft\?": "list_drafts",
    r'Change the tagline to "(.+)"\.': "set_tagline",
    r'Comment "(.+)" on "(.+)"\.': "comment",
}


class Stuck(Exception):
    """The page lacks what a skill needs."""


class Agent:
    def reset(self, task: TaskSpec, recorder: SkillRecorder) -> None:
        self.plan = self.follow(task.intent, recorder)

    def act(self, obs: Observation) -> str:
        self.obs = obs
        if obs.step == 0:
            self.home = obs.url.rstrip("/")
        return next(self.plan)

    def follow(self, intent, recorder):
        """A generator of actions, so that one skill call can span several steps."""
        for pattern, skill in REQUESTS.items():
            if match := re.fullmatch(pattern, intent):
                try:
                    with recorder.call(skill):
                        answer = yield from getattr(self, skill)(*match.groups())
                        yield f"send_msg_to_user({answer or 'Done.'!r})"
                except Stuck as error:
                    yield f"report_infeasible({str(error)!r})"
        yield 'report_infeasible("I have no skill for this request.")'

    # Reading the page

    def nodes(self, within=None):
        """(id, role, name, properties) for each node, or for those inside the role `within`."""
        depth = None
        for tabs, bid, role, name, properties in NODE.findall(self.obs.axtree):
            if depth is not None and len(tabs) <= depth:
                depth = None
            if depth is not None or not within:
                yield bid, role, ast.literal_eval(name), properties
            elif role == within:
                depth = len(tabs)

    def find(self, role, name, within=None):
        for bid, its_role, its_name, _ in self.nodes(within):
            if its_role == role and its_name.lower().startswith(name.lower()):
                return bid
        raise Stuck(f"The page has no {role} named {name}.")

    def texts(self, within="main"):
        return [name for _, role, name, _ in self.nodes(within) if role == "StaticText"]

    def results(self):
        """The title and id of each link that is a heading."""
        return {name: bid for bid, role, name, _ in self.nodes("heading") if role == "link"}

    def result(self, title):
        if title not in self.results():
            raise Stuck(f"The site has no post titled {title}.")
        return self.results()[title]

    # Acting on it

    def do(self, action):
        """`action` is called for each try, since a dialog may come first and change the page."""
        for _ in range(3):
            if any(role == "dialog" for _, role, _, _ in self.nodes()):
                yield f"click({self.find('button', '', within='dialog')!r})"
            yield action()
            if not self.obs.last_action_error:
                return
        raise Stuck(self.obs.last_action_error)

    def goto(self, path):
        yield f"goto({self.home + path!r})"

    def submit(self, role, field, text, button):
        yield from self.do(
            lambda: (
                f"fill({self.find(role, field)!r}, {text!r})\n"
                f"click({self.find('button', button)!r})"
            )
        )

    # The skills

    def search(self, words):
        yield from self.goto(f"/?s={quote_plus(words)}")  # Not every theme shows a search box.

    def open_post(self, title):
        yield from self.search(title)
        yield from self.do(lambda: f"click({self.result(title)!r})")

    def open_category(self, title):
        yield from self.open_post(title)
        links = [bid for bid, _, _, more in self.nodes("main") if "/category/" in more]
        if not links:
            raise Stuck(f"{title} is in no category.")
        yield from self.do(lambda: f"click({links[0]!r})")

    def read_fact(self, fact, title):
        yield from self.open_post(title)
        if found := re.search(rf"^{re.escape(fact)}:\s*(.+)", "\n".join(self.texts()), re.I | re.M):
            return found[1]
        raise Stuck(f"{title} gives no {fact}.")

    def read_date(self, title):
        yield from self.open_post(title)
        return self.texts(within="time")[0]

    def list_matches(self, word):
        yield from self.search(word)
        return ", ".join(self.results()) or "None."

    def list_drafts(self):
        yield from self.goto("/wp-admin/edit.php?post_status=draft")
        titles = (re.fullmatch(r"“(.+)” \(Edit\)", name) for _, _, name, _ in self.nodes("main"))
        return ", ".join(title[1] for title in titles if title) or "None."

    def set_tagline(self, text):
        yield from self.goto("/wp-admin/options-general.php")
        yield from self.submit("textbox", "Tagline", text, "Save Changes")

    def comment(self, text, title):
        yield from self.open_post(title)
        yield from self.submit("textbox", "Comment", text, "Post Comment")
