//! Python's scenes and dicts, copied so that they can be grounded without the GIL.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde_json::Value;

use crate::base::diagnostic::Result;
use crate::data::scenes::BUILT_IN_COLUMNS;
use crate::data::{ColumnKind, SortId};
use crate::engine::library::{Cell, Example, Object, Rules};
use crate::lang::program::Program;

/// Far deeper than any record, and it stops a list that holds itself.
const MAX_NESTING: usize = 64;

pub enum CopiedExample {
    Scene(Vec<Object>, Option<Vec<[u32; 2]>>, Vec<Value>),
    Row(Vec<(String, Cell)>),
    Record(Value),
}

/// `lensr.Scene`, which has checked its own shapes.
#[derive(FromPyObject)]
struct Scene<'py> {
    classes: Vec<Bound<'py, PyAny>>,
    boxes: PyReadonlyArray2<'py, f64>,
    pairs: Option<PyReadonlyArray2<'py, u32>>,
    scores: Option<PyReadonlyArray1<'py, f64>>,
    given: Option<Bound<'py, PyDict>>,
}

impl CopiedExample {
    pub fn new(program: &Program, number: usize, example: &Bound<PyAny>) -> PyResult<Self> {
        match example.cast::<PyDict>() {
            Ok(keys) if program.is_about_records() => record(program, number, keys).map(Self::Record),
            Ok(row) => {
                let cells = row.iter().map(|(name, value)| Ok((name.extract()?, cell(number, &value)?)));
                cells.collect::<PyResult<_>>().map(Self::Row)
            }
            Err(_) => Self::scene(program, number, example.extract()?),
        }
    }

    fn scene(
        program: &Program,
        number: usize,
        Scene { classes, boxes, pairs, scores, given }: Scene,
    ) -> PyResult<Self> {
        let scores = scores.as_ref().map(|scores| scores.as_slice()).transpose()?.unwrap_or_default();
        let object = |(at, (class, &edges))| {
            Ok(Object { class: cell(number, class)?, edges, score: *scores.get::<usize>(at).unwrap_or(&1.0) })
        };
        let objects = classes.iter().zip(boxes.as_slice()?.as_chunks().0).enumerate().map(object);
        let pairs = pairs.as_ref().map(|pairs| pairs.as_slice()).transpose()?;
        let given = given.map(|lists| object_keys(program, number, &lists, classes.len())).transpose()?;
        let pairs = pairs.map(|ends| ends.as_chunks().0.to_vec());
        Ok(Self::Scene(objects.collect::<PyResult<_>>()?, pairs, given.unwrap_or_default()))
    }

    pub fn ground(&self, rules: &Rules, number: usize, counts: &[(SortId, usize)]) -> Result<Example> {
        match self {
            Self::Scene(objects, pairs, given) => rules.numbered_scene(number, objects, pairs.as_deref(), given),
            Self::Row(cells) => rules
                .numbered_row(number, &cells.iter().map(|(name, cell)| (&**name, cell.clone())).collect::<Vec<_>>()),
            Self::Record(record) => rules.numbered_record(number, record, counts),
        }
    }
}

fn cell(number: usize, value: &Bound<PyAny>) -> PyResult<Cell> {
    match value.cast::<PyString>() {
        Ok(name) => Ok(Cell::Name(name.to_cow()?.into_owned())),
        Err(_) if value.is_none() => Ok(Cell::Number(f64::NAN)),
        Err(_) => value.extract().map(Cell::Number).map_err(|_: PyErr| unexpected(number, value)),
    }
}

/// The dict may also hold what only the model reads, such as pictures, so only what is declared is copied.
fn record(program: &Program, number: usize, keys: &Bound<PyDict>) -> PyResult<Value> {
    let mut record = serde_json::Map::new();
    for (key, value) in keys {
        let Ok(key) = key.extract::<String>() else { continue };
        let column = program.columns.iter().find(|column| column.name == key);
        let value = match column {
            Some(column) if column.kind == ColumnKind::Image => outline(&value, column.arguments.len(), &0.into()),
            Some(column) if column.kind == ColumnKind::Vector => {
                outline(&value, column.arguments.len(), &Value::Array(Vec::new()))
            }
            None if key != "scores" && !program.declares_key(&key) => Value::Null,
            _ if key == "id" => json(number, &value, 0).unwrap_or_else(|_| value.to_string().into()),
            _ => json(number, &value, 0)
                .map_err(|error| PyTypeError::new_err(format!("{}, in `{key}`", error.value(keys.py()))))?,
        };
        record.insert(key, value);
    }
    Ok(record.into())
}

/// From a list for each key to the keys of each object.
fn object_keys(program: &Program, number: usize, lists: &Bound<PyDict>, count: usize) -> PyResult<Vec<Value>> {
    let lists = record(program, number, lists)?;
    let mut objects = vec![Value::Object(serde_json::Map::new()); count];
    for name in program.columns.iter().skip(BUILT_IN_COLUMNS).map(|column| &column.name) {
        let Some(list) = lists.get(name) else { continue };
        let cells = list.as_array().filter(|cells| cells.len() == count).ok_or_else(|| {
            PyTypeError::new_err(format!(
                "example {number}: expected `{name}` to list a value for each of {count} objects"
            ))
        })?;
        objects.iter_mut().zip(cells).for_each(|(keys, cell)| keys[name] = cell.clone());
    }
    Ok(objects)
}

/// The outer `depth` levels of lists, with `stand_in` for each cell that is not empty.
fn outline(value: &Bound<PyAny>, depth: usize, stand_in: &Value) -> Value {
    match value.try_iter() {
        Ok(items) if depth > 0 => items.flatten().map(|item| outline(&item, depth - 1, stand_in)).collect(),
        _ if value.is_none() => Value::Null,
        _ => stand_in.clone(),
    }
}

fn json(number: usize, value: &Bound<PyAny>, depth: usize) -> PyResult<Value> {
    let inner = |item: Bound<PyAny>| json(number, &item, depth + 1);
    Ok(if depth > MAX_NESTING {
        return Err(PyTypeError::new_err(format!("example {number}: a value is nested too deeply")));
    } else if let Ok(float) = value.cast::<PyFloat>() {
        // NaN becomes `null`, which is an empty cell.
        if float.value().is_infinite() { float.value().to_string().into() } else { float.value().into() }
    } else if let Ok(flag) = value.cast::<PyBool>() {
        flag.is_true().into()
    } else if value.is_instance_of::<PyInt>() {
        value.extract::<i64>().map(Value::from).or_else(|_| value.extract::<f64>().map(Value::from))?
    } else if let Ok(text) = value.cast::<PyString>() {
        text.to_cow()?.into()
    } else if value.is_none() {
        Value::Null
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        value.try_iter()?.map(|item| inner(item?)).collect::<PyResult<_>>()?
    } else if let Ok(keys) = value.cast::<PyDict>() {
        keys.iter().map(|(key, item)| Ok((key.to_string(), inner(item)?))).collect::<PyResult<_>>()?
    } else if value.hasattr("isoformat")? {
        inner(value.call_method0("isoformat")?)?
    } else if value.hasattr("tolist")? {
        inner(value.call_method0("tolist")?)?
    } else {
        value.try_iter().map_err(|_| unexpected(number, value))?.map(|item| inner(item?)).collect::<PyResult<_>>()?
    })
}

fn unexpected(number: usize, value: &Bound<PyAny>) -> PyErr {
    PyTypeError::new_err(format!("example {number}: expected a name or a number, but got {value:?}"))
}
