//! The language server.
//!
//! An edit is answered at once with the problems of syntax, names and types. Those of logic take a pass over the
//! data, so they are found on other threads once typing pauses, and follow.

mod completion;
mod cursor;
mod diagnostics;
mod positions;
mod symbols;
mod workspace;

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{
    DidChangeTextDocument, DidChangeWatchedFiles, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument, Exit,
    Notification as NotificationKind, PublishDiagnostics,
};
use lsp_types::request::{CodeActionRequest, Completion, GotoDefinition, HoverRequest, Request as RequestKind};
use lsp_types::{GotoDefinitionResponse, TextDocumentSyncKind};
use serde_json::json;
use workspace::Workspace;

use crate::base::diagnostic::{Code, Diagnostic, Place, Result};

/// How long typing must pause before the logic is checked.
const PAUSE: Duration = Duration::from_millis(100);

/// Serves one editor on standard input and output. `data` is where the data's paths start from.
pub fn serve(data: Option<&Path>) -> Result<()> {
    let serve = || -> std::result::Result<(), Box<dyn Error>> {
        let (connection, threads) = Connection::stdio();
        let (id, _) = connection.initialize_start()?;
        let about = json!({ "name": "lensrc", "version": env!("CARGO_PKG_VERSION") });
        connection.initialize_finish(id, json!({ "capabilities": capabilities(), "serverInfo": about }))?;
        listen(connection, Workspace::new(data)?)?;
        Ok(threads.join()?)
    };
    Ok(serve().map_err(|cause| {
        Diagnostic::error(Code::File, Place::Nowhere, format!("the language server stopped: {cause}"))
            .help("`lensrc lsp` is for an editor to start")
    })?)
}

fn capabilities() -> serde_json::Value {
    json!({
        "textDocumentSync": { "openClose": true, "change": TextDocumentSyncKind::FULL, "save": true },
        "completionProvider": { "triggerCharacters": [".", ":", "`"] },
        "codeActionProvider": { "codeActionKinds": ["quickfix"] },
        "definitionProvider": true,
        "hoverProvider": true,
    })
}

fn listen(connection: Connection, mut workspace: Workspace) -> std::result::Result<(), Box<dyn Error>> {
    loop {
        let wait = if workspace.has_logic_to_check() { PAUSE } else { Duration::MAX };
        match connection.receiver.recv_timeout(wait) {
            Ok(Message::Request(request)) if connection.handle_shutdown(&request)? => return Ok(()),
            Ok(Message::Request(request)) => connection.sender.send(answer(&workspace, request).into())?,
            Ok(Message::Notification(it)) if it.method == Exit::METHOD => {
                return Err("exit came before shutdown".into());
            }
            Ok(Message::Notification(notification)) => _ = take_notice(&mut workspace, notification),
            Ok(Message::Response(_)) => {}
            Err(error) if error.is_timeout() => workspace.advance_logic(),
            Err(_) => return Ok(()),
        }
        for news in workspace.news() {
            connection.sender.send(Notification::new(PublishDiagnostics::METHOD.to_owned(), news).into())?;
        }
    }
}

fn answer(workspace: &Workspace, request: Request) -> Response {
    match request.method.as_str() {
        Completion::METHOD => respond::<Completion>(request, |asked| {
            Some(completion::complete(&workspace.cursor(&asked.text_document_position)?).into())
        }),
        HoverRequest::METHOD => respond::<HoverRequest>(request, |asked| {
            symbols::hover(&workspace.cursor(&asked.text_document_position_params)?)
        }),
        GotoDefinition::METHOD => respond::<GotoDefinition>(request, |asked| {
            let span = symbols::definition(&workspace.cursor(&asked.text_document_position_params)?)?;
            workspace.location(&span).map(GotoDefinitionResponse::Scalar)
        }),
        CodeActionRequest::METHOD => respond::<CodeActionRequest>(request, |asked| {
            Some(diagnostics::fixes(workspace, &asked.text_document.uri, asked.range))
        }),
        other => Response::new_err(request.id, ErrorCode::MethodNotFound as i32, format!("`{other}` is not supported")),
    }
}

fn respond<R: RequestKind>(request: Request, work: impl FnOnce(R::Params) -> R::Result) -> Response {
    match serde_json::from_value(request.params) {
        Ok(asked) => Response::new_ok(request.id, work(asked)),
        Err(error) => Response::new_err(request.id, ErrorCode::InvalidParams as i32, error.to_string()),
    }
}

/// `None` for one that is unknown or malformed, which the protocol gives no way to refuse.
fn take_notice(workspace: &mut Workspace, notification: Notification) -> Option<()> {
    match notification.method.as_str() {
        DidOpenTextDocument::METHOD => {
            let document = told::<DidOpenTextDocument>(notification)?.text_document;
            workspace.edit(document.uri, document.version, document.text);
        }
        DidChangeTextDocument::METHOD => {
            let mut told = told::<DidChangeTextDocument>(notification)?;
            workspace.edit(told.text_document.uri, told.text_document.version, told.content_changes.pop()?.text);
        }
        DidCloseTextDocument::METHOD => workspace.close(&told::<DidCloseTextDocument>(notification)?.text_document.uri),
        DidSaveTextDocument::METHOD | DidChangeWatchedFiles::METHOD => workspace.refresh(|_| true),
        _ => return None,
    }
    Some(())
}

fn told<N: NotificationKind>(notification: Notification) -> Option<N::Params> {
    serde_json::from_value(notification.params).ok()
}
