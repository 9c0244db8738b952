//! A game of two steps that cannot be guessed: the second door must not be of the first one's colour,
//! and the first must be the one that the hall's name stands for.

use futures::future::join_all;
use serde_json::{Value, json};

use super::identity::id;
use super::{Client, Reply};

const DOORS: [&str; 2] = ["red door", "blue door"];
const HALLS: [&str; 2] = ["You are in a kitchen.", "You are on a ship."];

pub fn agent() -> Value {
    json!({"type": "agent", "description": "Find the way out."})
}

pub fn at_doors(observation: &str) -> Value {
    json!({"observation": observation, "actions": DOORS.map(|name| json!({"name": name}))})
}

impl Client {
    pub async fn to_episode(&self, episode: &Value, route: &str, body: Value) -> Reply {
        self.post(&format!("/v1/episodes/{}/{route}", id(episode)), body).await
    }

    pub async fn step(&self, episode: &Value, body: Value) -> Value {
        self.to_episode(episode, "steps", body).await.ok()
    }

    pub async fn episode(&self, episode: &Value) -> Value {
        self.get(&format!("/v1/episodes/{}", id(episode))).await.ok()
    }

    /// The second observation is always the same, so only the history says what is right.
    pub async fn play(&self, name: &str, hall: usize, settings: Value) -> bool {
        let episode = self.post_to(name, "episodes", settings).await;
        let first = self.step(&episode, at_doors(HALLS[hall])).await;
        let second = self.step(&episode, at_doors("There are two more doors.")).await;
        let won = first["action"] == DOORS[hall] && second["action"] == DOORS[1 - hall];
        self.to_episode(&episode, "rewards", json!({"reward": u8::from(won)})).await.ok();
        won
    }

    /// Groups of eight. Returns the share that was won.
    pub async fn play_groups(&self, name: &str, groups: std::ops::Range<usize>) -> f64 {
        let mut wins = Vec::new();
        for group in groups {
            let rollouts =
                (0..8).map(|_| self.play(name, group % 2, json!({"group": group.to_string()})));
            wins.extend(join_all(rollouts).await);
        }
        wins.iter().filter(|won| **won).count() as f64 / wins.len() as f64
    }

    /// The probabilities of the right doors, in each hall.
    pub async fn first_chances(&self, name: &str) -> [f64; 2] {
        let mut chances = [0.0; 2];
        for hall in [0, 1] {
            let episode = self.post_to(name, "episodes", json!({"source": "eval"})).await;
            let step = self.step(&episode, at_doors(HALLS[hall])).await;
            chances[hall] = step["probabilities"][DOORS[hall]].as_f64().unwrap();
        }
        chances
    }
}
