"""Stormy's rules in words, for prompts, the terminal and the browser. A change to a prompt needs a new version."""

from solitaire_core.authoring import Options

RULES = """\
Four investigators must beat the Dark. To do so the team needs more battle
tokens than the Dark has when they meet. The program keeps all the tokens.
Each round, cards are drawn until every character has one. An ace counts 1.
  Give a card   to someone with its suit, who gains that much knowledge.
  Discard it    and the Dark gains that many battle tokens.
  Trade         three knowledge, of both suits, for one battle token.
Knowledge that finds no free slot is lost, and moves its owner toward the Dark.
Once the Dark has enough tokens it wakes,
and comes an hour nearer each round.
In a battle the side with fewer tokens dies, and the other loses that many."""

TIES = {"both_fall": "both fall", "dark_wins": "the Dark wins"}
OPTIONS = {
    "wake_at": ["Tokens at which the Dark wakes"],
    "dark_start_tokens": ["The Dark's tokens at the start"],
    "ties": ["A tied battle", *TIES],
}


def how_to_play(options: Options) -> str:
    """The rules in force, as HTML."""
    return f"""<p>To win, your team needs more <b>battle tokens</b> than the Dark when they meet on the clock.</p>
<p>Each round, cards are drawn until every character has one, or the second joker comes. An ace counts 1.</p><ul>
<li><b>Give</b> a card to someone who has its suit. They gain that much knowledge. The first joker
is worth nothing, and may go to anyone who has no card yet.</li>
<li><b>Discard</b> it, and the Dark gains that many battle tokens.</li>
<li>After the round, <b>trade</b> three knowledge, of both suits, for a battle token. That frees slots, but
knowledge that you keep can make a better trade later.</li></ul>
<p>Knowledge that finds no free slot <b>overflows</b>: it is lost, and each point moves its owner an hour toward the
Dark. One who lands on a friend is bumped on.</p>
<p>The Dark starts with {options["dark_start_tokens"]} tokens. It wakes at {options["wake_at"]}, or as soon as it
fights, and then comes an hour nearer each round.
In a <b>battle</b> the side with fewer tokens dies, and the other loses that many.
After a kill the Dark moves on at once. In a <b>tie</b>
{TIES[options["ties"]]}.</p>
<p>The <b>score</b> is the team's tokens less the Dark's, at the end.</p>"""
