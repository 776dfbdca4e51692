"""A masked actor-critic whose whole loop is one compiled JAX program. The games themselves run on the CPU."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from solitaire_core.bridges.jax import make
from solitaire_experiments import evaluate

ENV_ID, GAMES, HORIZON, UPDATES, HIDDEN = "Stormy-v0", 256, 8, 1500, 64
env, params = make(ENV_ID, reward="shaped")
optimiser = optax.adam(optax.linear_schedule(1e-2, 0, UPDATES))


def logits_and_values(weights: Any, observations: Any, masks: Any) -> tuple[Any, Any]:
    outputs = jax.nn.relu(observations @ weights["first"] + weights["bias"]) @ weights["last"]
    return jnp.where(masks, outputs[..., 1:], -1e9), outputs[..., 0]


def update(carry: Any, key: Any) -> tuple[Any, Any]:
    weights, moments, seen = carry

    def play(seen: Any, key: Any) -> tuple[Any, Any]:
        observations, states = seen
        actions = jax.random.categorical(key, logits_and_values(weights, observations, states.action_mask)[0])
        *following, rewards, terminated, truncated, _ = jax.vmap(env.step, (None, 0, 0, None))(
            key, states, actions, params
        )
        return tuple(following), (observations, states.action_mask, actions, rewards, terminated | truncated)

    seen, (observations, masks, actions, rewards, ended) = jax.lax.scan(play, seen, jax.random.split(key, HORIZON))

    def look_back(later: Any, step: Any) -> tuple[Any, Any]:
        return (step[0] + 0.95 * later * ~step[1],) * 2

    last_values = logits_and_values(weights, seen[0], seen[1].action_mask)[1]
    returns = jax.lax.scan(look_back, last_values, (rewards, ended), reverse=True)[1]

    def loss(weights: Any) -> Any:
        logits, values = logits_and_values(weights, observations, masks)
        chosen = jnp.take_along_axis(jax.nn.log_softmax(logits), actions[..., None], -1)[..., 0]
        return jnp.mean((returns - values) ** 2 - chosen * jax.lax.stop_gradient(returns - values))

    changes, moments = optimiser.update(jax.grad(loss)(weights), moments)
    return (optax.apply_updates(weights, changes), moments, seen), None


def train(key: Any) -> Any:
    for_weights, for_deals, for_play = jax.random.split(key, 3)
    first = 0.1 * jax.random.normal(for_weights, (*env.observation_space(params).shape, HIDDEN))
    weights = {"first": first, "bias": jnp.zeros(HIDDEN), "last": jnp.zeros((HIDDEN, 1 + env.num_actions))}
    seen = jax.vmap(env.reset, (0, None))(jax.random.split(for_deals, GAMES), params)
    return jax.lax.scan(update, (weights, optimiser.init(weights), seen), jax.random.split(for_play, UPDATES))[0][0]


def main() -> None:
    weights = jax.device_get(jax.jit(train)(jax.random.key(0)))

    def policy(observations: Any, masks: Any) -> Any:
        # In NumPy, since JAX would compile anew for each size of batch.
        outputs = (observations @ weights["first"] + weights["bias"]).clip(0) @ weights["last"]
        return (outputs[:, 1:] - 1e9 * ~masks).argmax(axis=1)

    results = evaluate({"learner": policy, "random": "random"}, ENV_ID, deals="1000000:1002000")
    print(results)
    assert results.compare("learner", "random").ci95[0] > 0


if __name__ == "__main__":
    main()
