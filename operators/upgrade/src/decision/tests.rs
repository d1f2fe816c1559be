use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn version(text: &str) -> Result<Version, String> {
    Version::parse(text).ok_or("unknown".to_owned())
}

/// A wish that ends in `~` is stale.
fn situation(wishes: &str, platform: &str, channel: &str, installed: &str, path: &str) -> Situation {
    let wish = |text: &str| Wish {
        source: text.to_owned(),
        version: version(text.trim_end_matches('~')),
        stale: text.ends_with('~'),
    };
    Situation {
        wishes: wishes.split_whitespace().map(wish).collect(),
        platform: (platform != "none").then(|| version(platform)),
        channel: version(channel),
        installed: version(installed).ok(),
        furthest: version(installed).ok(),
        path: path.split_whitespace().flat_map(version).collect(),
    }
}

#[test]
fn the_table() {
    let (open, shut, as_it_is) = (Some(true), Some(false), None);
    #[rustfmt::skip]
    let rows = [
        // wishes        platform  channel        installed  path             gate      action
        // Upstream's rules.
        ("",             "4.16",   "stable-4.15", "4.15.0",  "",              open,     "Rest"),
        ("4.16 garbled", "4.16",   "stable-4.15", "4.15.0",  "",              as_it_is, "Unknown"),
        ("4.16",         "4.16",   "",            "",        "",              as_it_is, "Unknown"),
        ("4.16",         "4.16",   "alpha",       "4.15.0",  "",              as_it_is, "Unknown"),
        ("4.14",         "4.16",   "stable-4.15", "4.14.0",  "",              shut,     "Ahead"),
        ("4.16",         "4.14",   "stable-4.15", "4.14.0",  "",              shut,     "Ahead"),
        ("4.15",         "4.16",   "stable-4.15", "4.15.0",  "",              open,     "Rest"),
        ("4.16",         "4.15",   "stable-4.15", "4.15.0",  "",              open,     "Platform"),
        ("4.16",         "4.16",   "stable-4.15", "4.15.0",  "",              open,     "4.16"),
        ("4.17",         "4.17",   "stable-4.14", "4.14.0",  "",              open,     "4.15"),
        ("4.17",         "4.15",   "stable-4.14", "4.14.0",  "",              open,     "4.15"),
        // Majors, up and down.
        ("4.15",         "5.0",    "stable-4.14", "4.14.0",  "",              open,     "4.15"),
        ("4.22",         "5.0",    "stable-4.22", "4.22.0",  "",              open,     "Rest"),
        ("5.0",          "5.0",    "stable-4.22", "4.22.0",  "",              open,     "NoPath"),
        ("5.0",          "5.0",    "stable-4.22", "4.22.0",  "4.20 4.22 5.0", open,     "5.0"),
        ("5.0",          "4.22",   "stable-4.22", "4.22.0",  "4.20 4.22 5.0", open,     "Platform"),
        ("5.2",          "5.2",    "stable-5.0",  "5.0.0",   "4.20 4.22 5.0", open,     "5.1"),
        ("4.22",         "5.0",    "stable-5.0",  "4.22.0",  "",              shut,     "Ahead"),
        ("5.0",          "4.22",   "stable-5.0",  "4.22.0",  "",              shut,     "Ahead"),
        // A withdrawn minor, and a path that begins later than the channel.
        ("4.22",         "4.22",   "stable-4.20", "4.20.0",  "4.20 4.22 5.0", open,     "4.22"),
        ("4.21",         "4.22",   "stable-4.20", "4.20.0",  "4.20 4.22 5.0", open,     "NoPath"),
        ("5.0",          "5.0",    "stable-4.14", "4.14.0",  "4.20 4.22 5.0", open,     "4.15"),
        // Numbers, not text, and no filler.
        ("4.10",         "4.10",   "stable-4.9",  "4.9.9",   "",              open,     "4.10"),
        ("4.9",          "4.10",   "stable-4.10", "4.9.9",   "",              shut,     "Ahead"),
        ("4.15.1",       "4.15.0", "stable-4.15", "4.15.99", "",              open,     "Rest"),
        // Clients that disagree, or have gone silent.
        ("4.17 4.15",    "4.17",   "stable-4.15", "4.15.0",  "",              open,     "Rest"),
        ("4.17 4.16",    "4.17",   "stable-4.15", "4.15.0",  "",              open,     "4.16"),
        ("4.17~",        "4.17",   "stable-4.15", "4.15.0",  "",              open,     "Silent"),
        ("4.17 4.15~",   "4.17",   "stable-4.15", "4.15.0",  "",              open,     "Rest"),
        ("4.17 4.16~",   "4.17",   "stable-4.15", "4.15.0",  "",              open,     "4.16"),
        // The last step is not installed.
        ("4.17",         "4.17",   "stable-4.15", "4.14.3",  "",              open,     "Installing"),
        ("4.17",         "4.17",   "stable-4.15", "",        "",              open,     "Installing"),
        // The platform is unknown, absent, or behind with no client.
        ("4.16",         "",       "stable-4.15", "4.15.0",  "",              as_it_is, "Unknown"),
        ("4.16",         "none",   "stable-4.15", "4.15.0",  "",              open,     "4.16"),
        ("",             "4.14",   "stable-4.15", "4.14.0",  "",              shut,     "Ahead"),
        // What is known to be past a limit shuts the gate, whatever else is unknown or within it.
        ("4.14",         "",       "stable-4.15", "4.14.0",  "",              shut,     "Ahead"),
        ("4.14 garbled", "4.16",   "stable-4.15", "4.14.0",  "",              shut,     "Ahead"),
        ("4.14",         "4.16",   "stable-4.14", "4.15.0",  "",              shut,     "Ahead"),
        ("4.14",         "4.16",   "alpha",       "4.15.0",  "",              shut,     "Ahead"),
    ];
    for row @ (wishes, platform, channel, installed, path, gate, action) in rows {
        let decision = decide(&situation(wishes, platform, channel, installed, path));
        let found = match decision.action {
            Action::Step(next) => next.to_string(),
            Action::Wait(blocker) => format!("{blocker:?}").split('(').take(1).collect(),
            Action::Rest => "Rest".to_owned(),
        };
        assert_eq!((decision.upgradeable, &*found), (gate, action), "{row:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::with_cases(2000)
    })]

    /// The world has some releases. Providers and the platform move among them at random, and OLM takes its time.
    #[test]
    fn it_never_steps_back_skips_a_release_or_passes_a_limit_and_it_gets_there(
        releases in prop::collection::btree_set((4..7_u16, 8..13_u16), 2..12),
        moments in prop::collection::vec(
            (prop::collection::vec((0..12_usize, any::<bool>()), 0..3), 0..12_usize, any::<bool>()),
            1..30,
        ),
    ) {
        let path: Vec<Version> = releases.into_iter().map(|(major, minor)| Version { major, minor }).collect();
        let (release, last) = (|index: usize| path[index.min(path.len() - 1)], path.len() - 1);
        let (mut at, mut installed) = (0, path[0]);
        let calm = vec![(vec![(last, false)], last, true); last];
        for (wishes, platform, olm_finishes) in moments.into_iter().chain(calm) {
            if olm_finishes {
                installed = path[at];
            }
            let limit = wishes.iter().map(|(wish, _)| release(*wish)).fold(release(platform), Version::min);
            let decision = decide(&Situation {
                wishes: wishes
                    .iter()
                    .map(|(wish, stale)| Wish { source: String::new(), version: Ok(release(*wish)), stale: *stale })
                    .collect(),
                platform: Some(Ok(release(platform))),
                channel: Ok(path[at]),
                installed: Some(installed),
                furthest: Some(installed),
                path: path.clone(),
            });
            prop_assert_eq!(decision.upgradeable, Some(path[at] <= limit));
            if let Action::Step(next) = decision.action {
                prop_assert!(installed == path[at] && next <= limit && wishes.iter().any(|(_, stale)| !stale));
                at += 1;
                prop_assert_eq!(next, path[at]);
            }
        }
        prop_assert_eq!(at, last);
    }
}
