import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from solitaire_experiments.cli import common


def bench(
    env: common.Env,
    agent: Annotated[
        list[str] | None,
        Option(
            help="random, heuristic, value, search, a model file or module:callable. Repeatable. By default the "
            "first three. A .zip model is a pickle: load it only from people you trust."
        ),
    ] = None,
    deals: Annotated[str, Option(metavar="SET", help=common.DEALS_HELP)] = "dev",
    option: common.RuleOptions = None,
    seed: Annotated[int, Option(help="Seeds whatever the agents do at random.")] = 0,
    budget: Annotated[int | None, Option(help="How far search looks. It also makes an .npz model search.")] = None,
    as_json: common.AsJson = False,
    records: Annotated[
        Path | None, Option(metavar="DIR", help="Write a record of each game under this folder.")
    ] = None,
    only_losses: Annotated[bool, Option("--only-losses", help="Record only the games lost.")] = False,
    workers: common.Workers = None,
    ray: common.Ray = None,
    chunk: common.Chunk = None,
) -> None:
    """Compare agents on the same deals."""
    from solitaire_agents.factory import takes_budget
    from solitaire_agents.kit import kit_of
    from solitaire_core.errors import InputError
    from solitaire_experiments.evaluation import bench as benching
    from solitaire_experiments.evaluation.deal_sets import find_deals
    from solitaire_experiments.evaluation.recordings import plan_recordings
    from solitaire_experiments.parallel import open_pool
    from solitaire_experiments.parallel.packing import pack_agent
    from solitaire_experiments.reports.results import print_results
    from solitaire_experiments.reports.terminal import tell

    variant, deal_set = common.load_variant(env, option), find_deals(deals)
    names = agent or kit_of(variant.game).baselines
    if budget is not None and not any(map(takes_budget, names)):
        raise InputError("--budget is for search or an .npz model, and neither is among the agents.")
    recordings = plan_recordings(records, only_losses, names, deal_set)
    with redirect_stdout(sys.stderr):  # A policy's module may print as it loads.
        agents = [pack_agent(name, variant, seed, budget if takes_budget(name) else None, bool(ray)) for name in names]
    for caveat in filter(None, (packed.open().caveat for packed in agents)):
        tell(f"Note: {caveat}")
    chunk = chunk or benching.usual_chunk(agents)
    with open_pool(workers, ray) as pool:
        tallies = [
            benching.play_all(each, deal_set, pool, chunk, kept) for each, kept in zip(agents, recordings, strict=True)
        ]
    results = benching.summarise(agents, tallies, deal_set)
    if as_json:
        print(json.dumps(results, indent=2))
    else:
        print_results(str(variant), results)
