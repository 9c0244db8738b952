//! The losses against examples worked by hand, and what each of them moves, on a real model.

use std::sync::LazyLock;

use dyad_domain::{Action, ActionId, Digest, Thought};
use dyad_model::{BackboneSource, Runtime, summary, to_values};
use tch::{Device, Tensor};

use super::head::Choices;
use super::joint::{Joint, Reading};
use super::*;

const PLACE: Place = Place(Device::Cpu);
const ACTIONS: [&str; 3] = ["open the chest", "look around", "wait"];

static BACKBONE: LazyLock<Backbone> = LazyLock::new(|| {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let source: BackboneSource = "test=HuggingFaceTB/SmolLM2-135M-Instruct".parse().unwrap();
    let loading = source.load(Runtime::differentiable(Device::Cpu), Vec::new());
    tokio::runtime::Runtime::new().unwrap().block_on(loading).unwrap()
});

/// Each step has its logged logits, its choice, its advantage and its response's tokens.
fn episode(steps: &[(&[f32], usize, f64, usize)]) -> Played {
    let turn = |&(_, chosen, _, response_tokens): &(&[f32], usize, f64, usize)| Turn {
        observation: "You see a chest.".into(),
        thought: None,
        action: ACTIONS[chosen].into(),
        arguments: None,
        block: Digest::of("model"),
        response_tokens,
    };
    let moves = steps.iter().map(|&(logits, chosen, advantage, _)| {
        let permitted = (0..logits.len()).collect();
        Move { state: Vec::new(), permitted, logits: logits.into(), chosen, advantage }
    });
    let (turns, moves, description) =
        (steps.iter().map(turn).collect(), moves.collect(), "Play.".into());
    Played {
        id: EpisodeId::generate(),
        description,
        goal: None,
        temperature: 1.0,
        turns,
        moves,
        fold: 1,
        reward: 1.0,
        usual: 0.5,
    }
}

fn moved_rows(gradient: &Tensor) -> Vec<usize> {
    let sizes =
        to_values(&gradient.abs().view([gradient.size()[0], -1]).sum_dim_intlist(1, false, None));
    (0..sizes.len()).filter(|&row| sizes[row] != 0.0).collect()
}

#[test]
fn the_action_loss_matches_an_example_worked_by_hand() {
    let even = &[0.0; 2][..];
    let episodes = [
        episode(&[(even, 0, 1.0, 3), (even, 1, 1.0, 2)]),
        episode(&[(even, 0, -2.0, 1), (even, 0, -2.0, 1)]),
    ];
    // The chosen actions' probabilities go from 0.5 to 0.75, 0.45, 0.25 and 0.8.
    let logits = PLACE
        .values([0.75f32, 0.25, 0.55, 0.45, 0.25, 0.75, 0.8, 0.2])
        .log()
        .set_requires_grad(true);
    let loss = Choices::new(PLACE, &Vec::from_iter(&episodes), 0.5).loss(&logits, Aim::Reward);
    // The ratios are 1.5 (clipped to 1.2), 0.9, 0.5 (clipped to 0.8) and 1.6, which is not clipped.
    let expected = 0.5 / 5.0 * (-1.2 - 0.9) + 0.5 / 2.0 * (2.0 * 0.8 + 2.0 * 1.6);
    assert!((loss.double_value(&[]) - expected).abs() < 1e-6);
    loss.backward();
    assert_eq!(moved_rows(&logits.grad()), [2, 3, 6, 7]);
}

/// Episodes of two steps that the untrained model might have played. Those that open the chest win.
fn with_training<T>(thinks: bool, test: impl FnOnce(&Task) -> T) -> T {
    let (backbone, sentence) = (&*BACKBONE, &BACKBONE.sentence);
    let embed =
        |text: &str| sentence.embed(&[&sentence.pooled_window(text).unwrap()]).unwrap().remove(0);
    let actions = ACTIONS.map(|name| {
        let (id, name) = (ActionId::generate(), name.into());
        let action = Action {
            id,
            name,
            description: None,
            parameters: None,
            examples: vec![],
            former_ids: vec![],
        };
        (summary(&action), [embed(&action.name), backbone.action_words(&action).unwrap()])
    });
    let incumbent = &AgentAdapter::untrained(sentence.width(), backbone.decoder().width());
    let (settings, monitor) = (JobSettings::default(), &Monitor::default());
    let task = Task {
        episodes: &[],
        actions: &actions,
        incumbent,
        settings,
        encoder: sentence,
        language: None,
        place: PLACE,
        monitor,
    };
    let training = Training::new(&task).unwrap();
    let (joint, rows) =
        (Joint::new(&training, backbone).unwrap(), training.rows(incumbent).unwrap());
    let episodes = [(0, 1.0), (1, -1.0), (2, -1.0)].map(|(chosen, advantage)| {
        let mut played = episode(&[(&[0.0; 3][..], chosen, advantage, 4); 2]);
        let thought =
            Thought { text: String::new(), tokens: vec![339, 868], draws: vec![339, 868, 198] };
        played.turns[0].thought = thinks.then_some(thought);
        let Reading { states, turns, .. } = joint.read(&played).unwrap();
        for (own, marks) in played.moves.iter_mut().zip(turns) {
            let seen = embed("You see a chest.");
            own.state =
                AgentAdapter::state(&seen, &seen, &to_values(&states.get(marks.action as i64 - 1)));
            own.logits = incumbent.logits(&own.state, &rows, 1.0);
        }
        played
    });
    test(&Task { episodes: &episodes, ..task })
}

#[test]
fn only_drawn_tokens_and_decisions_get_a_gradient() {
    with_training(true, |task| {
        let (training, episode) = (Training::new(task).unwrap(), &task.episodes[0]);
        let joint = Joint::new(&training, &BACKBONE).unwrap();
        let Reading { states, before, turns } = joint.read(episode).unwrap();
        let reading = Reading { states: states.detach().set_requires_grad(true), before, turns };
        let losses = joint.losses(episode, &reading).unwrap();
        // Every ratio is 1, so three tokens and two actions each give -1 over the 8 response tokens.
        for (loss, expected) in losses.iter().zip([-3.0 / 8.0, -2.0 / 8.0]) {
            assert!((loss.double_value(&[]) - expected).abs() < 1e-5, "{loss}");
        }
        let [tokens, actions] = losses
            .map(|loss| Tensor::run_backward(&[loss], &[&reading.states], true, false).remove(0));
        let [first, second] = reading.turns[..] else { panic!("two turns") };
        assert_eq!(moved_rows(&tokens), [first.thought - 1, first.thought, first.thought + 1]);
        assert_eq!(moved_rows(&actions), [first.action - 1, second.action - 1]);

        for loss in joint.losses(episode, &joint.read(episode).unwrap()).unwrap() {
            let ups = Vec::from_iter(joint.variables.iter().map(|[_, up]| up));
            assert!(
                Tensor::run_backward(&[loss], &ups, true, false)
                    .iter()
                    .all(|own| !moved_rows(own).is_empty())
            );
        }
    });
}

#[test]
fn each_update_moves_only_its_own_network() {
    with_training(false, |task| {
        let frozen = train(task).unwrap();
        let joint = train(&Task { language: Some(&BACKBONE), ..*task }).unwrap();
        let (before, after) = (task.incumbent, &frozen.adapter);
        assert!(after.update.is_empty() && after.pooling.low_rank.is_empty());
        assert!(
            after.projector != before.projector
                && after.gains != before.gains
                && after.pooling.query != before.pooling.query
        );
        // The action encoder takes the states as constants, so it comes out the same either way.
        assert!(joint.adapter.projector == after.projector && joint.adapter.gains == after.gains);
        assert!(
            joint
                .adapter
                .update
                .iter()
                .all(|[_, up]| up.values().iter().any(|value| *value != 0.0))
        );
        assert!(
            joint.joint_losses.iter().all(|[tokens, actions]| *tokens == 0.0 && *actions != 0.0)
        );

        let rows = Training::new(task).unwrap().rows(after).unwrap();
        let ratios =
            Vec::from_iter(task.episodes.iter().map(|own| action_ratio(own, after, &rows)));
        // The winning action is very likely already, so its ratio cannot rise far.
        assert!(ratios[0] > 1.0 && ratios[1] < 0.9 && ratios[2] < 0.9, "{ratios:?}");

        let settings = JobSettings { low_rank: true, ..task.settings };
        let deeper = train(&Task { settings, ..*task }).unwrap().adapter;
        assert!(deeper.pooling.low_rank[0][1].values().iter().any(|value| *value != 0.0));
    });
}
