//! Tells what the sender of an email wrote just now from signatures and quoted history.
//!
//! Background is still read, and only counts for less, so a wrong guess here loses nothing.

use std::sync::LazyLock;

use regex::Regex;

/// A paragraph.
#[derive(Debug, PartialEq)]
pub(crate) struct Block {
    pub(crate) text: String,
    pub(crate) background: bool,
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

static REPLY_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(.{0,200}\d.{0,200}\b(wrote|schrieb\b.*|a écrit ?|escribió):|-{2,} ?(original|forwarded) message ?-*)$",
    )
});
static HEADER_FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(Sent|Date|To|Subject): "));
static SIGN_OFF: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(--|((best|kind|warm) )?(regards|wishes),?|(many )?thanks,|thank you,|cheers,|best,|(yours )?sincerely,?|sent from my .{1,30})$",
    )
});

pub(crate) fn blocks(text: &str) -> Vec<Block> {
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let mut blocks: Vec<Block> = Vec::new();
    let (mut in_paragraph, mut sender_wrote, mut only_background_left) = (false, false, false);
    for (index, &line) in lines.iter().enumerate() {
        let content = line.trim_start_matches(['>', ' ']);
        if content.is_empty() {
            in_paragraph = false;
            continue;
        }
        let next =
            || lines[index + 1..].iter().find(|line| !line.is_empty()).copied().unwrap_or_default();
        let quoted = line.starts_with('>');
        let reply_header = !only_background_left && REPLY_HEADER.is_match(line);
        // Where history is marked line by line, the sender may go on writing below it.
        only_background_left |= reply_header && !next().starts_with('>')
            || sender_wrote
                && (SIGN_OFF.is_match(line)
                    || line.starts_with("From: ") && HEADER_FIELD.is_match(next()));
        let background = quoted || reply_header || only_background_left;
        sender_wrote |= !background;
        match blocks.last_mut() {
            Some(last) if in_paragraph && last.background == background => {
                last.text.extend([" ", content])
            }
            _ => blocks.push(Block { text: content.into(), background }),
        }
        in_paragraph = true;
    }
    blocks
}

/// The background and the sender's own words, if the text has both.
pub(crate) fn split(text: &str) -> Option<(String, String)> {
    let blocks = blocks(text);
    let [background, own] = [true, false].map(|side| {
        let paragraphs = blocks.iter().filter(|block| block.background == side);
        paragraphs.map(|block| block.text.as_str()).collect::<Vec<_>>().join("\n\n")
    });
    (!background.is_empty() && !own.is_empty()).then_some((background, own))
}

#[cfg(test)]
mod tests {
    use super::blocks;

    fn own_words(text: &str) -> Vec<String> {
        blocks(text).into_iter().filter(|block| !block.background).map(|block| block.text).collect()
    }

    #[test]
    fn signatures_and_history_are_background() {
        assert_eq!(
            own_words("It broke\nagain.\n\nKind regards,\nSupport desk"),
            ["It broke again."]
        );
        assert_eq!(own_words("Any news?\n\nOn 3 May, Sales wrote:\nWe will call."), ["Any news?"]);
        assert_eq!(
            own_words("Any news?\nFrom: Sales\nSent: Monday\n\nWe will call."),
            ["Any news?"]
        );
    }

    #[test]
    fn a_reply_below_the_quote_is_the_senders() {
        assert_eq!(
            own_words("On 3 May, Sales wrote:\n\n> Did it come?\n> Tell us.\n\nIt did not."),
            ["It did not."]
        );
    }

    #[test]
    fn a_messages_own_header_starts_no_history() {
        assert_eq!(
            own_words("From: Sales\nTo: Support\n\nHello"),
            ["From: Sales To: Support", "Hello"]
        );
    }
}
