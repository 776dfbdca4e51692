"""Serves Stormy's text env by OpenEnv on loopback, and plays a whole game through OpenEnv's own client."""

import socket
import threading

import uvicorn

from solitaire_core.bridges.openenv import make_app  # It turns OpenEnv's telemetry off, so it comes first.


def main() -> None:
    from openenv.core import GenericEnvClient

    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(make_app("Stormy-v0"), log_level="warning"))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    with GenericEnvClient(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}").sync() as client:
        result = client.reset(seed=7)
        print(result.observation["prompt"])
        while not result.done:
            result = client.step({"message": f"The first looks best.\nMove: {result.observation['legal_moves'][0]}"})
            assert not result.observation["unreadable"]
        print(
            f"After {client.state()['step_count']} moves: reward {result.reward}, score {result.observation['score']}"
        )
    server.should_exit = True
    thread.join()


if __name__ == "__main__":
    main()
