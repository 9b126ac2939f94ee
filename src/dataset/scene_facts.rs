//! The further keys of a scene's objects that a program declares with `given`, as facts.
//!
//! The values of one key across the objects are a record's list for a `given` of one entity, and are read as one.

use serde_json::Value;

use super::records::{ColumnReader, Domain, missing_key};
use crate::base::diagnostic::Result;
use crate::data::ColumnId;
use crate::data::scenes::{BUILT_IN_COLUMNS, ObjectFacts, Scene};
use crate::lang::program::Program;

/// Gives each scene the facts that its file held.
pub fn attach_written(program: &Program, scenes: &mut [Scene]) -> Result<()> {
    scenes.iter_mut().try_for_each(|scene| {
        let objects = scene.take_written_evidence();
        attach(program, scene, &objects)
    })
}

/// `objects` has the further keys of each of the scene's objects, as a JSON object. A key that a rule reads must be
/// there, if only as `null`, so this must be called before a scene is grounded, even with no `objects`.
pub fn attach(program: &Program, scene: &mut Scene, objects: &[Value]) -> Result<()> {
    if program.columns.len() == BUILT_IN_COLUMNS {
        return Ok(());
    }
    let sorts = &program.sorts;
    let counts: Vec<_> =
        sorts.iter().map(|sort| if sort.is_entity() { scene.objects.len() } else { sort.size() }).collect();
    let mut reader = ColumnReader::new(Domain { sorts, counts: &counts });
    let mut columns = vec![None; program.columns.len()];
    for (index, column) in program.columns.iter().enumerate().skip(BUILT_IN_COLUMNS) {
        let Some(rule) = program.rules.iter().find(|rule| rule.columns.contains(&ColumnId::new(index))) else {
            continue;
        };
        let name = &column.name;
        let cell = |at: usize| {
            let keys = objects.get(at).and_then(Value::as_object);
            keys.and_then(|keys| keys.get(name)).cloned().ok_or_else(|| {
                let others = keys.into_iter().flat_map(|keys| keys.keys());
                format!("object {at}: {}", missing_key(name, &format!("the rule `{}`", rule.name), others))
            })
        };
        let list = (0..scene.objects.len()).map(cell).collect::<std::result::Result<Value, _>>();
        let read = list.and_then(|list| reader.read(column, &list, false));
        columns[index] = read.map_err(|cause| scene.key_error(&cause))?.pop();
    }
    let (facts, other_categories) = reader.finish(columns);
    scene.given = Some(Box::new(ObjectFacts { facts, other_categories }));
    Ok(())
}
