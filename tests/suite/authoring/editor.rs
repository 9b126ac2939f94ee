//! The language server, as an editor drives it, and the shells' completions.

use std::collections::HashMap;
use std::io::BufReader;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use lsp_server::{Message, Notification, Request, ResponseError};
use lsp_types::Url;
use serde_json::{Value, json};

use super::{lensrc, output};
use crate::support::{Folder, assert_mentions};

const MAIN: &str = "rules.lensr";

pub const SCENES: &str = r#"{"objects": [{"class": "person", "box": [0, 0, 9, 9]}, {"class": "t-shirt", "box": [20, 0, 22, 2]}, {"class": "𝒽at", "box": [0, 0, 2, 2]}], "relations": [[0, "wear", 1], [0, "next to", 2]]}"#;

pub const RULES: &str = "use std::spatial;
use std::spatial::{touches};
data scenes { train: \"train.jsonl\" }
predict relation(Object, Object): one of Predicate;
// What people wear.
set Clothing = { `t-shirt`, 𝒽at };
rule worn weight 3: forall p, x: wear(p, x) -> x is Clothing and touches(p, x) and spatial::area(x) > x.left;
";

pub struct Client {
    folder: Folder,
    server: Child,
    messages: Receiver<Message>,
    texts: HashMap<String, String>,
    /// Numbers both requests and versions.
    clock: i32,
}

impl Client {
    pub fn start(folder: Folder, arguments: &[&str]) -> Self {
        let mut server =
            lensrc(&folder).arg("lsp").args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut replies, (sender, messages)) = (BufReader::new(server.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            std::iter::from_fn(|| Message::read(&mut replies).unwrap()).try_for_each(|it| sender.send(it).ok())
        });
        let mut client = Self { folder, server, messages, texts: HashMap::new(), clock: 0 };
        client.request("initialize", json!({ "capabilities": {} })).unwrap();
        client.notify("initialized", json!({}));
        client
    }

    fn uri(&self, name: &str) -> Url {
        Url::from_file_path(self.folder.path(name)).unwrap()
    }

    fn send(&mut self, message: Message) {
        message.write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn notify(&mut self, method: &str, parameters: Value) {
        self.send(Notification::new(method.to_owned(), parameters).into());
    }

    fn wait_for<T>(&self, wanted: impl Fn(Message) -> Option<T>) -> T {
        std::iter::repeat_with(|| self.messages.recv_timeout(Duration::from_secs(60)).unwrap())
            .find_map(wanted)
            .unwrap()
    }

    fn request(&mut self, method: &str, parameters: Value) -> Result<Value, ResponseError> {
        self.clock += 1;
        self.send(Request::new(self.clock.into(), method.to_owned(), parameters).into());
        self.wait_for(|message| if let Message::Response(it) = message { Some(it.response_result) } else { None })
    }

    /// The next diagnostics of a file, at `version` if that is given.
    fn published(&self, name: &str, version: Option<i32>) -> Vec<Value> {
        self.wait_for(|message| {
            let Message::Notification(Notification { params, .. }) = message else { return None };
            let is_wanted = params["uri"] == json!(self.uri(name)) && version.is_none_or(|it| params["version"] == it);
            params["diagnostics"].as_array().filter(|_| is_wanted).cloned()
        })
    }

    /// Opens or changes a file without saving it.
    pub fn edit(&mut self, name: &str, text: &str) -> Vec<Value> {
        self.clock += 1;
        let document = json!({ "uri": self.uri(name), "version": self.clock, "languageId": "lensr", "text": text });
        let is_new = self.texts.insert(name.to_owned(), text.to_owned()).is_none();
        let method = if is_new { "textDocument/didOpen" } else { "textDocument/didChange" };
        self.notify(method, json!({ "textDocument": document, "contentChanges": [{ "text": text }] }));
        self.published(name, Some(self.clock))
    }

    /// `place` is text from the file, with `|` at the cursor.
    fn ask(&mut self, method: &str, name: &str, place: &str) -> Value {
        let text = &self.texts[name];
        let before = &text[..text.find(&place.replace('|', "")).unwrap() + place.find('|').unwrap()];
        let column = before.rsplit('\n').next().unwrap().encode_utf16().count();
        let position = json!({ "line": before.matches('\n').count(), "character": column });
        let range = json!({ "start": position, "end": position });
        let (document, context) = (json!({ "uri": self.uri(name) }), json!({ "diagnostics": [], "triggerKind": 1 }));
        let parameters = json!({ "textDocument": document, "position": position, "range": range, "context": context });
        self.request(&format!("textDocument/{method}"), parameters).unwrap()
    }

    pub fn hover(&mut self, name: &str, place: &str) -> String {
        self.ask("hover", name, place)["contents"]["value"].as_str().unwrap_or_default().to_owned()
    }

    /// After typing `more` at the end of the usual rules.
    fn completions(&mut self, more: &str) -> Vec<String> {
        self.completions_after(RULES, more)
    }

    fn completions_after(&mut self, rules: &str, more: &str) -> Vec<String> {
        self.edit(MAIN, &format!("{rules}{}", more.replace('|', "")));
        let list = self.ask("completion", MAIN, &format!("{rules}{more}"));
        list["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["textEdit"]["newText"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        let _ = self.server.wait();
    }
}

fn client() -> Client {
    let mut client = Client::start(Folder::with(&[("train.jsonl", SCENES)]), &[]);
    assert_eq!(codes(&client.edit(MAIN, RULES)), "");
    client
}

fn codes(diagnostics: &[Value]) -> String {
    diagnostics.iter().map(|it| it["code"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn range(line: usize, start: usize, end: usize) -> Value {
    json!({ "start": { "line": line, "character": start }, "end": { "line": line, "character": end } })
}

#[test]
fn a_misspelling_is_placed_in_utf16_and_comes_with_its_fix() {
    let mut client = client();
    let problems = client.edit(MAIN, &RULES.replace("𝒽at }", "𝒽at, persn }").replace('\n', "\r\n"));
    assert_eq!((codes(&problems).as_str(), &problems[0]["range"]), ("unknown-name", &range(5, 34, 39)));
    let edits = &client.ask("codeAction", MAIN, "per|sn")[0]["edit"]["changes"][client.uri(MAIN).as_str()];
    assert_eq!(*edits, json!([{ "range": range(5, 34, 39), "newText": "person" }]));
    assert_eq!(client.ask("codeAction", MAIN, "wo|rn"), json!([]));
    assert_eq!(codes(&client.edit(MAIN, RULES)), "");
}

#[test]
fn problems_of_logic_follow_the_quick_ones() {
    let mut client = client();
    assert_eq!(codes(&client.edit(MAIN, &format!("{RULES}rule narrow: forall o: o.right < 5;"))), "");
    assert_eq!(codes(&client.published(MAIN, None)), "contradiction");
}

#[test]
fn data_is_read_again_when_it_changes_and_its_problems_move_with_the_declaration() {
    let mut client = client();
    client.folder.write("train.jsonl", SCENES.replace("wear", "hold up"));
    assert_eq!(codes(&client.edit(MAIN, RULES)), "unknown-name");
    client.folder.write("train.jsonl", "{");
    let problems = client.edit(MAIN, RULES);
    assert_eq!((codes(&problems).as_str(), &problems[0]["range"]), ("data", &range(2, 5, 11)));
    assert_eq!(problems[0]["relatedInformation"][0]["location"]["uri"], json!(client.uri("train.jsonl")));
    std::fs::remove_file(client.folder.path("train.jsonl")).unwrap();
    for (above, line) in [("", 2), ("\n\n", 4)] {
        assert_eq!(client.edit(MAIN, &format!("{above}{RULES}"))[0]["range"], range(line, 21, 34));
    }
}

#[test]
fn completion_suits_the_place() {
    let mut client = client();
    assert_eq!(client.completions("rule r: forall a, b: NEX|"), ["next_to"]);
    assert_eq!(client.completions("rule r: forall a: a is shi|"), ["`t-shirt`"]);
    assert_eq!(client.completions("rule r: forall a: a is `t-|`"), ["`t-shirt`"]);
    assert_eq!(client.completions("rule r: forall a: a is Clo|"), ["Clothing"]);
    assert_eq!(client.completions("rule r: forall wearer, b: wea|(wearer, b);"), ["wearer", "wear"]);
    assert_eq!(client.completions("rule r: forall a: a.|"), ["left", "top", "right", "bottom"]);
    assert_eq!(client.completions("rule r: forall a: spatial::cent|"), ["centre_x", "centre_y"]);
    assert_eq!(client.completions("use std::s|")[..2], ["scene", "spatial"]);
    assert_eq!(client.completions("use std::scene::{converse, sym|"), ["symmetric", "asymmetric"]);
    assert_eq!(client.completions("ru|"), ["rule"]);
    assert!(client.completions("// we|").is_empty() && client.completions("rule r: forall a:|").is_empty());
}

#[test]
fn the_declarations_of_records_are_completed_and_explained() {
    let rules = "entity Token in order;
// As it was typed.
given shape(Token): one of { upper, lower };
given frame(Token): box;
predict joins(left: Token, next: Token) where next == left + 1: bool;
rule r: forall s, t: shape(t) is upper and not first(s) -> not joins(s, t);
";
    let mut client = Client::start(Folder::with(&[]), &[]);
    assert_eq!(codes(&client.edit(MAIN, rules)), "");
    for (place, meaning) in [
        ("sha|pe(t)", "// As it was typed.\ngiven shape(Token)"),
        ("left: Tok|en", "entity Token in order;"),
        ("is up|per", "a value of `shape`"),
        ("fir|st(s)", "the first in its order"),
        ("where ne|xt", "a variable of sort `Token`"),
    ] {
        assert_mentions(&client.hover(MAIN, place), &[meaning]);
    }
    for (typed, offers) in [
        ("enti|", &["entity"][..]),
        ("rule q: forall t: sha|", &["shape"]),
        ("rule q: forall t: las|", &["last"]),
        ("rule q: forall t: t.|", &["left", "top", "right", "bottom", "shape", "frame"]),
        ("predict p(token: Token) where toke|: bool;", &["token", "Token"]),
    ] {
        assert_eq!(client.completions_after(rules, typed), offers);
    }
}

#[test]
fn hover_explains_each_kind_of_name() {
    let mut client = client();
    for (place, meaning) in [
        ("is Clo|thing", "// What people wear.\nset Clothing = { `t-shirt`, 𝒽at };"),
        ("and tou|ches", "def touches(a, b) = a.left <= b.right"),
        ("spatial::ar|ea", "def area(o)"),
        ("x: we|ar", "a label of `Predicate`, with 1 annotation"),
        ("`t-sh|irt`", "a label of `Class`, with 1 object"),
        ("-> |x is", "a variable of sort `Object`"),
        ("x.le|ft", "a number, for each Object"),
        ("wo|rn", "20.1 times less likely"),
    ] {
        assert_mentions(&client.hover(MAIN, place), &[meaning]);
    }
    assert_eq!(client.hover(MAIN, "people we|ar"), "");
}

#[test]
fn definitions_are_found_here_and_in_the_standard_library() {
    let mut client = client();
    assert_eq!(client.ask("definition", MAIN, "is Clo|thing")["range"], range(5, 4, 12));
    assert_eq!(client.ask("definition", MAIN, "touches(p, |x)")["range"], range(6, 30, 31));
    assert_eq!(client.ask("definition", MAIN, "x: we|ar"), Value::Null);
    let found: lsp_types::Location = serde_json::from_value(client.ask("definition", MAIN, "and tou|ches")).unwrap();
    let library = std::fs::read_to_string(found.uri.to_file_path().unwrap()).unwrap();
    assert!(library.lines().nth(found.range.start.line as usize).unwrap().starts_with("def touches("));
    assert_eq!(client.ask("definition", MAIN, "std::spa|tial;")["uri"], json!(found.uri));
}

#[test]
fn an_unsaved_module_is_checked_as_part_of_its_importer() {
    let (mut client, module) = (client(), "rule near weight 1: forall a, b: next_to(a, b) -> a.top > b.top;");
    client.folder.write("lib/more.lensr", module);
    assert_eq!(codes(&client.edit(MAIN, &format!("use \"lib/../lib/more.lensr\";\n{RULES}"))), "");
    assert_eq!(codes(&client.edit("lib/more.lensr", module)), "");
    assert_mentions(&client.edit("lib/more.lensr", &module.replace("next", "nxet"))[0].to_string(), &["`next_to`"]);
    client.notify("textDocument/didClose", json!({ "textDocument": { "uri": client.uri("lib/more.lensr") } }));
    assert_eq!(codes(&client.published("lib/more.lensr", None)), "");
}

#[test]
fn no_place_in_a_half_typed_file_upsets_the_server() {
    let mut client = client();
    for (end, _) in RULES.char_indices().step_by(7) {
        client.edit(MAIN, &RULES[..end]);
        for (line, text) in RULES[..end].lines().enumerate().last().into_iter().chain([(99, "")]) {
            for (character, method) in (0..text.len() + 2).zip(["hover", "completion", "definition"].iter().cycle()) {
                let position = json!({ "line": line, "character": character });
                let place = json!({ "textDocument": { "uri": client.uri(MAIN) }, "position": position });
                client.request(&format!("textDocument/{method}"), place).unwrap();
            }
        }
    }
    assert_eq!(client.request("textDocument/rename", json!({})).unwrap_err().code, -32601);
    assert_eq!(client.request("textDocument/hover", json!(7)).unwrap_err().code, -32602);
    client.request("shutdown", Value::Null).unwrap();
    client.notify("exit", Value::Null);
    assert!(client.server.wait().unwrap().success());
}

#[test]
fn each_shell_is_told_the_commands() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert_mentions(&output(lensrc(&Folder::with(&[])).args(["completions", shell])), &["lensrc", "audit", "html"]);
    }
}
