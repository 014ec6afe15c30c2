//! Infos as bytes, key by key, which costs far less than a dict for each env.

use super::{Data, Field, Infos};
use crate::snapshot::{Reader, Writer};
use crate::{Array, Result, Value, bail};

impl Infos {
    /// Appends the infos, for [`Infos::read`] in the same release.
    pub fn write(&self, out: &mut Writer) -> Result<()> {
        let used = || self.fields.iter().filter(|field| field.used);
        out.put(&used().count())?;
        used().try_for_each(|field| {
            out.put(&field.key)?;
            out.put_flags(&field.mask)?;
            match &field.data {
                Data::Numbers(form, array) => out.put(&(Some((form, array)), None::<()>)),
                Data::Values(values) => out.put(&(None::<()>, Some(values))),
                Data::Nested(infos) => out.put(&(None::<()>, None::<()>)).and_then(|()| infos.write(out)),
            }
        })
    }

    /// Reads the infos of `len` envs.
    pub fn read(input: &mut Reader, len: usize) -> Result<Self> {
        let mut infos = Self::new(len);
        for _ in 0..input.take::<usize>()? {
            let (key, mut mask) = (input.take()?, vec![false; len]);
            input.take_flags(&mut mask)?;
            let data = match input.take::<(Option<(_, Array)>, Option<Vec<Value>>)>()? {
                (Some((form, array)), _) if array.shape().first() == Some(&len) => Data::Numbers(form, array),
                (None, Some(values)) if values.len() == len => Data::Values(values),
                (None, None) => Data::Nested(Self::read(input, len)?),
                _ => bail!(MalformedResult, "the infos are not those of {len} envs"),
            };
            let at = infos.add_field(key, data);
            let Field { used, mask: own, .. } = &mut infos.fields[at];
            (*used, *own) = (true, mask);
        }
        Ok(infos)
    }
}
