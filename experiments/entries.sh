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
adam_ppo="--set optimizer=adam --set activation=relu --set vf_coef=0.5 --set max_grad_norm=0.5 --set augment=false
  --set n_steps=8 --set batch_size=512 --set n_epochs=3 --set learning_rate=0.003 --set ent_coef=0.01
  --set Scoundrel-v0.gae_lambda=0.7 --set Stormy-v0.gae_lambda=0.8 --set Stormy-v0.net_arch=[192,96]"
# With little or no memory, the GRU's settings win under a fifth of the games.
forgetful_ppo="--set gae_lambda=1.0 --set num_envs=128 --set rollout_steps=64 --set envs_per_batch=16
  --set learning_rate=0.004 --set weight_decay=0.02 --set value_weight=5 --set final_shaping=0.3"

enter model-free-1M ppo ppo
enter model-free-1M ppo-adam ppo $adam_ppo
enter model-free-1M torch-ppo torch-ppo
enter model-free-1M pqn pqn --set widths=[256,96] --set q_lambda=0.35
enter model-free-10M torch-ppo torch-ppo $long_ppo
enter model-free-10M pqn pqn --set epochs=1 --set num_envs=1024 --set batch_size=1024 --set widths=[256,96] --set weight_decay=0.07
enter memory-10M gru-ppo gru-ppo
enter memory-10M action-count gru-ppo --set cell=count
enter memory-10M gru-and-count gru-ppo --set cell=gru+count
enter memory-10M frame-stack gru-ppo --set cell=frames
enter memory-10M no-memory gru-ppo --set cell=none
enter memory-10M frame-stack-tuned gru-ppo --set cell=frames $forgetful_ppo
enter memory-10M no-memory-tuned gru-ppo --set cell=none $forgetful_ppo
enter new-rules-10M torch-ppo torch-ppo $long_ppo --set epochs=1
enter open td td --steps 3000000
enter open alphazero alphazero --steps 5000000
