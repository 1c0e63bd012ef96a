//! One cell of an Arrow array, as a number or as a label. A null cell gives an arbitrary one.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, downcast_dictionary_array, downcast_integer_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, TimeUnit};
use std::fmt::{self, Write};

pub(crate) type NumberAt<'a> = Box<dyn Fn(usize) -> f64 + 'a>;
pub(crate) type LabelAt<'a> = Box<dyn Fn(usize, &mut String) -> fmt::Result + 'a>;

/// Dates count days and times count seconds, so that a model does not depend on the unit of storage.
pub(crate) fn number_at(array: &dyn Array) -> Option<NumberAt<'_>> {
    use TimeUnit::*;
    macro_rules! of {
        ($kind:ty, $divisor:expr) => {{
            let (values, divisor): (_, f64) = (array.as_primitive::<$kind>().values(), $divisor);
            Box::new(move |row| values[row] as f64 / divisor)
        }};
    }
    let decimal = |scale: i8| 10_f64.powi(scale.into());
    Some(match *array.data_type() {
        DataType::Null => Box::new(|_| f64::NAN),
        DataType::Boolean => Box::new(|row| array.as_boolean().value(row).into()),
        DataType::Float16 => Box::new(|row| array.as_primitive::<Float16Type>().value(row).into()),
        DataType::Float32 => of!(Float32Type, 1.0),
        DataType::Float64 => {
            let values = array.as_primitive::<Float64Type>().values();
            Box::new(|row| values[row])
        }
        DataType::Int8 => of!(Int8Type, 1.0),
        DataType::Int16 => of!(Int16Type, 1.0),
        DataType::Int32 => of!(Int32Type, 1.0),
        DataType::Int64 => of!(Int64Type, 1.0),
        DataType::UInt8 => of!(UInt8Type, 1.0),
        DataType::UInt16 => of!(UInt16Type, 1.0),
        DataType::UInt32 => of!(UInt32Type, 1.0),
        DataType::UInt64 => of!(UInt64Type, 1.0),
        DataType::Decimal32(_, scale) => of!(Decimal32Type, decimal(scale)),
        DataType::Decimal64(_, scale) => of!(Decimal64Type, decimal(scale)),
        DataType::Decimal128(_, scale) => of!(Decimal128Type, decimal(scale)),
        DataType::Date32 => of!(Date32Type, 1.0),
        DataType::Date64 => of!(Date64Type, 86_400e3),
        DataType::Time32(Second) => of!(Time32SecondType, 1.0),
        DataType::Time32(Millisecond) => of!(Time32MillisecondType, 1e3),
        DataType::Time64(Microsecond) => of!(Time64MicrosecondType, 1e6),
        DataType::Time64(Nanosecond) => of!(Time64NanosecondType, 1e9),
        DataType::Timestamp(Second, _) => of!(TimestampSecondType, 1.0),
        DataType::Timestamp(Millisecond, _) => of!(TimestampMillisecondType, 1e3),
        DataType::Timestamp(Microsecond, _) => of!(TimestampMicrosecondType, 1e6),
        DataType::Timestamp(Nanosecond, _) => of!(TimestampNanosecondType, 1e9),
        DataType::Duration(Second) => of!(DurationSecondType, 1.0),
        DataType::Duration(Millisecond) => of!(DurationMillisecondType, 1e3),
        DataType::Duration(Microsecond) => of!(DurationMicrosecondType, 1e6),
        DataType::Duration(Nanosecond) => of!(DurationNanosecondType, 1e9),
        _ => return None,
    })
}

pub(crate) fn is_categorical(kind: &DataType) -> bool {
    matches!(
        kind,
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View | DataType::Dictionary(..)
    )
}

/// Appends the cell's label. A NaN has none, and gives an error.
pub(crate) fn label_at(array: &dyn Array) -> Option<LabelAt<'_>> {
    fn shown<'a, T: fmt::Display>(at: impl Fn(usize) -> Option<T> + 'a) -> Option<LabelAt<'a>> {
        Some(Box::new(move |row, label| write!(label, "{}", at(row).ok_or(fmt::Error)?)))
    }
    match array.data_type() {
        DataType::Utf8 => shown(|row| Some(array.as_string::<i32>().value(row))),
        DataType::LargeUtf8 => shown(|row| Some(array.as_string::<i64>().value(row))),
        DataType::Utf8View => shown(|row| Some(array.as_string_view().value(row))),
        DataType::Boolean => shown(|row| Some(array.as_boolean().value(row))),
        DataType::Date32 => shown(|row| array.as_primitive::<Date32Type>().value_as_date(row)),
        // Adding 0 makes one level of 0 and −0.
        DataType::Float32 => shown(|row| {
            Some(array.as_primitive::<Float32Type>().value(row) + 0.0).filter(|x| !x.is_nan())
        }),
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => {
                let (keys, of_key) = (array.keys().values(), label_at(array.values())?);
                Some(Box::new(move |row, label| of_key(keys[row].as_usize(), label)))
            }
            _ => None
        ),
        // An id may have more digits than a float keeps.
        _ => downcast_integer_array!(
            array => shown(move |row| Some(array.value(row))),
            _ => {
                let number = number_at(array)?;
                shown(move |row| Some(number(row) + 0.0).filter(|x| !x.is_nan()))
            }
        ),
    }
}
