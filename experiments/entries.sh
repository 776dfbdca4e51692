#!/bin/sh
# Enters the baselines on the tracks. Each setting was chosen on `dev`, with seeds from 100.
set -euf
enter() {
  track=$1
  name=$2
  shift 2
  solitaire-gym benchmark "$@" --track "$track" --out "runs/entries/$track/$name"
}
long_ppo="--set num_envs=512 --set batch_size=1536 --set learning_rate=0.003 --set weight_decay=0.06 --set value_weight=20
  --set entropy_weight=0.06 --set shaping_half_life=2000000 --set final_shaping=0"
memoryless_ppo="--set epochs=1 --set num_envs=128 --set rollout_steps=64 --set widths=[128,96,64] --set learning_rate=0.004
  --set weight_decay=0.02 --set gae_lambda=1.0 --set value_weight=5 --set shaping_half_life=1500000 --set final_shaping=0.3"

enter model-free-1M ppo ppo --set n_steps=8 --set batch_size=512 --set n_epochs=3
enter model-free-1M torch-ppo torch-ppo
enter model-free-1M pqn pqn --set widths=[256,96] --set q_lambda=0.35
enter model-free-10M torch-ppo torch-ppo $long_ppo
enter model-free-10M pqn pqn --set epochs=1 --set num_envs=1024 --set batch_size=1024 --set widths=[256,96] --set weight_decay=0.07
enter memory-10M gru-ppo gru-ppo
enter memory-10M action-count gru-ppo --set cell=count
enter memory-10M torch-ppo torch-ppo $memoryless_ppo
enter new-rules-10M torch-ppo torch-ppo $long_ppo --set epochs=1
enter open td td --steps 3000000
enter open alphazero alphazero --steps 5000000
