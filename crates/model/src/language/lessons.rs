//! Worked examples that come before the state where the question comes after it.

use anyhow::Result;

use super::template::ChatTemplate;
use crate::tokens::Tokenizer;

pub(super) struct Lesson {
    system: &'static str,
    /// What each answer begins with.
    lead: &'static str,
    /// A text, a question and its answer.
    examples: &'static [[&'static str; 3]],
}

const MOVED_LESSON: [&str; 3] = [
    "hi, can u move my piano lesson to thursday? thx",
    "Does the writer want to change something?",
    "Yes",
];

/// More examples made it worse at telling what follows from a passage.
pub(super) const QUESTIONS: Lesson = Lesson {
    system: "Answer the question about the text with Yes or No.",
    lead: "",
    examples: &[
        MOVED_LESSON,
        ["how long does the sauna stay open?", "Is the message about a price?", "No"],
    ],
};

pub(super) const SCALES: Lesson = Lesson {
    system: "Answer each question about its text, with Yes or No or with one of its options.",
    lead: "Answer: ",
    examples: &[
        [
            "The ferry leaves at noon, weather permitting. It is foggy today.",
            "Is it certain that the ferry leaves today?",
            "No",
        ],
        [
            "I thought of the oak, and even ordered a pine sample, but make it walnut.",
            "Which wood is wanted?\nOptions:\n- oak\n- pine\n- unknown: No wood is named\n- walnut",
            "walnut",
        ],
        MOVED_LESSON,
        [
            "The hedge is a bit wild, though the path is still clear.",
            "How overgrown is the garden?\nOptions:\n- 0: Tidy\n- 1: Needs a trim\n\
             - 2: Hard to walk through\n- 3: A jungle",
            "1",
        ],
        [
            "Keep the order as it is. I no longer want the blue one swapped.",
            "Is the writer asking for a swap?",
            "No",
        ],
        [
            "Do you sell gift cards?",
            "What does the swimmer need?\nOptions:\n- lane: Booking a lane\n\
             - lockers: Keys and lost items\n- other: None of these",
            "other",
        ],
        [
            "The mill, built in 1840, has been a museum since its closure.",
            "Does the text imply this? The mill has closed.",
            "Yes",
        ],
        [
            "No need to replace the kettle, just send the missing lid.",
            "What should be done?\nOptions:\n- dispatch part: Post a spare\n\
             - refund: Pay the money back\n- replace: Send a new product",
            "dispatch part",
        ],
    ],
};

/// Each says what the text has before it looks at the question. Otherwise a small model answers
/// first, or takes the question's words for the text's.
pub(super) const REASONS: Lesson = Lesson {
    system: "Say what each text is about, compare that with the question, and end with the answer.",
    lead: "The text ",
    examples: &[
        [
            "how long does the sauna stay open?",
            "Is the message about a price?",
            "asks about opening hours. It does not mention a price. So the answer is No.",
        ],
        [
            "No need to replace the kettle, just send the missing lid.",
            "What should be done?\nOptions:\n- dispatch part: Post a spare\n\
             - refund: Pay the money back\n- replace: Send a new product",
            "turns down a new kettle, and asks only for the lid. A lid is a spare. So the answer is \
             dispatch part.",
        ],
        [
            MOVED_LESSON[0],
            MOVED_LESSON[1],
            "asks to move a lesson to another day. That is a change. So the answer is Yes.",
        ],
        [
            "The ferry leaves at noon, weather permitting. It is foggy today.",
            "Is it certain that the ferry leaves today?",
            "says that the ferry leaves only if the weather allows, and that there is fog. Fog could \
             stop it. So the answer is No.",
        ],
    ],
};

impl Lesson {
    /// The conversation, up to where the state goes.
    pub(super) fn tokens(
        &self,
        template: &ChatTemplate,
        tokenizer: &Tokenizer,
    ) -> Result<Vec<u32>> {
        let mut tokens =
            [&template.before_system[..], &tokenizer.plain(self.system)?, &template.before_user]
                .concat();
        for [text, question, answer] in self.examples {
            tokens.extend(tokenizer.plain(&format!("Text: {text}\n\nQuestion: {question}"))?);
            tokens.extend(&template.before_earlier_answer);
            tokens.extend(tokenizer.plain(&format!("{}{answer}", self.lead))?);
            tokens.extend(&template.after_answer);
        }
        tokens.extend(tokenizer.plain("Text:")?);
        Ok(tokens)
    }
}
