//! Values that are written the same way in an option, a sweep file and a journal.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{self, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::error::{BadRequest, bad_request};
use crate::model::units::{Bytes, MINUTE, parse_size, parse_time};

/// Any single value, as text.
pub struct Scalar(pub String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AsText;
        impl Visitor<'_> for AsText {
            type Value = Scalar;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a number")
            }
            fn visit_str<E>(self, text: &str) -> Result<Scalar, E> {
                Ok(Scalar(text.to_owned()))
            }
            fn visit_i64<E>(self, number: i64) -> Result<Scalar, E> {
                Ok(Scalar(number.to_string()))
            }
            fn visit_f64<E>(self, number: f64) -> Result<Scalar, E> {
                Ok(Scalar(format!("{number:?}")))
            }
            fn visit_bool<E>(self, flag: bool) -> Result<Scalar, E> {
                Ok(Scalar(flag.to_string()))
            }
        }
        deserializer.deserialize_any(AsText)
    }
}

macro_rules! stored_as_text {
    ($($name:ident),*) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Scalar::deserialize(deserializer)?.0.parse().map_err(de::Error::custom)
            }
        }
    )*};
}
stored_as_text!(Minutes, Mebibytes, PreLimitSignal);

/// A time limit. Slurm counts whole minutes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Minutes(pub u64);

impl Minutes {
    pub fn of(time: Duration) -> Self {
        Self(time.as_secs().div_ceil(60))
    }

    pub fn duration(self) -> Duration {
        Duration::from_secs(self.0 * 60)
    }
}

impl FromStr for Minutes {
    type Err = BadRequest;
    fn from_str(text: &str) -> Result<Self, BadRequest> {
        match Self::of(parse_time(text, MINUTE)?) {
            Self(0) => Err("the time must be more than zero".into()),
            time => Ok(time),
        }
    }
}

impl fmt::Display for Minutes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}:{:02}:00", self.0 / 60, self.0 % 60)
    }
}

/// An amount of memory. Slurm counts whole mebibytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mebibytes(pub u64);

impl Mebibytes {
    pub fn of(size: Bytes) -> Self {
        Self(size.0.div_ceil(1 << 20))
    }
}

impl FromStr for Mebibytes {
    type Err = BadRequest;
    fn from_str(text: &str) -> Result<Self, BadRequest> {
        parse_size(text).map(Self::of)
    }
}

impl fmt::Display for Mebibytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_multiple_of(1024) {
            write!(f, "{}G", self.0 / 1024)
        } else {
            write!(f, "{}M", self.0)
        }
    }
}

/// A signal that is sent this many seconds before the time limit: `USR1@300`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PreLimitSignal {
    pub signal: &'static str,
    pub seconds: u16,
}

impl Default for PreLimitSignal {
    fn default() -> Self {
        Self { signal: "USR1", seconds: 300 }
    }
}

impl FromStr for PreLimitSignal {
    type Err = BadRequest;
    fn from_str(text: &str) -> Result<Self, BadRequest> {
        const SIGNALS: [&str; 6] = ["USR1", "USR2", "TERM", "INT", "HUP", "URG"];
        let (name, lead) = text.split_once('@').unwrap_or((text, "300"));
        let lead = parse_time(lead, Duration::from_secs(1))?;
        let upper = name.to_uppercase();
        let bare = upper.trim_start_matches("SIG");
        let Some(signal) = SIGNALS.into_iter().find(|known| *known == bare) else {
            return Err(bad_request!("{name:?} is not one of the signals {}", SIGNALS.join(", ")));
        };
        match u16::try_from(lead.as_secs()) {
            Ok(seconds @ 5..) => Ok(Self { signal, seconds }),
            _ => Err("the signal must come from 5 to 65535 seconds before the limit".into()),
        }
    }
}

impl fmt::Display for PreLimitSignal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.signal, self.seconds)
    }
}

/// A parameter: a name, and the values that take the place of `{name}`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Param {
    pub name: String,
    pub values: Vec<String>,
}

impl FromStr for Param {
    type Err = BadRequest;
    fn from_str(text: &str) -> Result<Self, BadRequest> {
        let (name, values) = text
            .split_once('=')
            .filter(|(_, values)| !values.is_empty())
            .ok_or("write it as KEY=A,B")?;
        Ok(Self { name: name.to_owned(), values: split_values(values) })
    }
}

impl Param {
    /// Whether a character may stand in a parameter's name.
    pub fn is_name_char(c: char) -> bool {
        c.is_ascii_alphanumeric() || "_.-".contains(c)
    }

    pub fn is_name(text: &str) -> bool {
        text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && text.chars().all(Self::is_name_char)
            && !text.contains("..")
    }

    /// Names the variable that holds its value in the job.
    pub fn variable(&self) -> String {
        format!("SLURMTOP_PARAM_{}", self.name.replace(['.', '-'], "_"))
    }
}

/// Splits at each comma that no pair of brackets encloses.
fn split_values(text: &str) -> Vec<String> {
    let mut open: Vec<(char, usize)> = Vec::new();
    let mut commas = Vec::new();
    for (at, c) in text.char_indices() {
        match c {
            ',' => commas.push(at),
            '[' => open.push((']', commas.len())),
            '(' => open.push((')', commas.len())),
            '{' => open.push(('}', commas.len())),
            _ => {
                if let Some((_, before)) = open.pop_if(|(closing, _)| *closing == c) {
                    commas.truncate(before);
                }
            }
        }
    }
    let mut values = Vec::new();
    let mut start = 0;
    for end in commas.into_iter().chain([text.len()]) {
        values.push(text[start..end].to_owned());
        start = end + 1;
    }
    values
}

/// Parameters as a table of lists, in the order in which they were written.
pub mod params {
    use super::*;

    pub fn serialize<S: Serializer>(params: &[Param], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(params.iter().map(|param| (&param.name, &param.values)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Param>, D::Error> {
        struct ParamTable;
        impl<'de> Visitor<'de> for ParamTable {
            type Value = Vec<Param>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a table of lists, such as lr = [0.1, 0.01]")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Vec<Param>, A::Error> {
                let mut params = Vec::new();
                while let Some((name, values)) = map.next_entry::<String, Vec<Scalar>>()? {
                    params.push(Param {
                        name,
                        values: values.into_iter().map(|value| value.0).collect(),
                    });
                }
                Ok(params)
            }
        }
        deserializer.deserialize_map(ParamTable)
    }
}

/// Takes a list, or one item in its place.
pub fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    struct Items<T>(PhantomData<T>);
    impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
        type Value = Vec<T>;
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a value or a list of them")
        }
        fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
            Ok(vec![T::deserialize(text.into_deserializer())?])
        }
        fn visit_i64<E: de::Error>(self, number: i64) -> Result<Vec<T>, E> {
            Ok(vec![T::deserialize(number.into_deserializer())?])
        }
        fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
        }
    }
    deserializer.deserialize_any(Items(PhantomData))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_inside_brackets_does_not_split_a_value() {
        for (text, values) in [
            ("[1,2],[3,[4,5]]", &["[1,2]", "[3,[4,5]]"][..]),
            ("{a:1,b:2},f(1,2),3", &["{a:1,b:2}", "f(1,2)", "3"]),
            ("(a,b)x],", &["(a,b)x]", ""]),
            ("[a,b", &["[a", "b"]),
        ] {
            assert_eq!(split_values(text), values);
        }
    }
}
