//! Devices, their primary contexts, and each thread's stack of contexts.

use super::{Handle, Machine};
use crate::error::{Code, Error, Result};
use crate::{Card, Failure};
use std::cell::Cell;

#[derive(Default)]
pub(super) struct Device {
    primary: Option<Handle>,
    retained: usize,
    is_lost: bool,
}

pub(super) struct Context {
    ordinal: usize,
    sticky_error: Option<Error>,
}

/// Unlike `thread::current`, this works while a thread's destructors run.
fn this_thread() -> Handle {
    thread_local!(static NAME: Cell<Handle> = const { Cell::new(Handle::NULL) });
    if NAME.get() == Handle::NULL {
        NAME.set(Handle::fresh());
    }
    NAME.get()
}

impl Machine {
    pub fn initialise(&mut self) -> Result {
        if self.devices.is_empty() {
            return Err(Error::new(Code::NO_DEVICE));
        }
        if self.devices.iter().all(|device| device.is_lost) {
            return Err(Failure::DeviceLost.error());
        }
        self.initialised = true;
        Ok(())
    }

    pub fn require_initialised(&self) -> Result {
        let error = || Error::violation(Code::NOT_INITIALIZED, "cuInit has not succeeded");
        self.initialised.then_some(()).ok_or_else(error)
    }

    fn index_of(&self, ordinal: i32) -> Result<usize> {
        self.require_initialised()?;
        let index = usize::try_from(ordinal).ok().filter(|&index| index < self.devices.len());
        index.ok_or(Error::new(Code::INVALID_DEVICE))
    }

    /// The card at `ordinal`, unless it is lost.
    pub fn card(&self, ordinal: i32) -> Result<&Card> {
        let index = self.index_of(ordinal)?;
        if self.devices[index].is_lost {
            return Err(Failure::DeviceLost.error());
        }
        Ok(&self.setup.cards[index])
    }

    pub fn ordinal_of(&self, context: Handle) -> usize {
        self.contexts[&context].ordinal
    }

    pub fn card_of(&self, context: Handle) -> &Card {
        &self.setup.cards[self.ordinal_of(context)]
    }

    pub fn retain_primary(&mut self, ordinal: i32) -> Result<Handle> {
        self.card(ordinal)?;
        let ordinal = self.index_of(ordinal)?;
        let device = &mut self.devices[ordinal];
        device.retained += 1;
        let handle = *device.primary.get_or_insert_with(Handle::fresh);
        self.contexts.entry(handle).or_insert(Context { ordinal, sticky_error: None });
        Ok(handle)
    }

    pub fn release_primary(&mut self, ordinal: i32) -> Result {
        let index = self.index_of(ordinal)?;
        let device = &mut self.devices[index];
        let Some(context) = device.primary else {
            return Err(Error::violation(Code::INVALID_CONTEXT, "the context is not retained"));
        };
        device.retained -= 1;
        if device.retained == 0 {
            device.primary = None;
            self.finish_context(context);
            self.contexts.remove(&context);
        }
        Ok(())
    }

    pub fn require_live(&self, context: Handle) -> Result {
        self.require_initialised()?;
        if context == Handle::NULL {
            Err(Error::violation(Code::INVALID_CONTEXT, "no context is current"))
        } else if self.contexts.contains_key(&context) {
            Ok(())
        } else {
            Err(Error::violation(Code::CONTEXT_IS_DESTROYED, "the context was released"))
        }
    }

    pub fn push_context(&mut self, context: Handle) {
        self.stacks.entry(this_thread()).or_default().push(context);
    }

    pub fn pop_context(&mut self) -> Option<Handle> {
        let stack = self.stacks.get_mut(&this_thread())?;
        let context = stack.pop();
        if stack.is_empty() {
            self.stacks.remove(&this_thread());
        }
        context
    }

    /// The top of this thread's stack, or null.
    pub fn top_context(&self) -> Handle {
        self.stacks.get(&this_thread()).and_then(|s| s.last().copied()).unwrap_or(Handle::NULL)
    }

    /// The current context, for releasing and waiting: it may have failed.
    pub fn current_context(&self) -> Result<Handle> {
        let context = self.top_context();
        self.require_live(context).map(|()| context)
    }

    /// The current context, unless it has failed.
    pub fn working_context(&self) -> Result<Handle> {
        let context = self.current_context()?;
        self.sticky_error().map_or(Ok(context), Err)
    }

    pub fn sticky_error(&self) -> Option<Error> {
        self.contexts.get(&self.top_context())?.sticky_error.clone()
    }

    /// Drops the context's queued work, and makes every later call in it fail.
    pub(super) fn fail_context(&mut self, handle: Handle, error: Error) {
        self.discard_work(handle);
        if let Some(context) = self.contexts.get_mut(&handle) {
            context.sticky_error = Some(error);
        }
    }

    /// Loses the current context's card, or with no context every card.
    pub fn lose_device(&mut self) {
        let current = self.contexts.get(&self.top_context()).map(|context| context.ordinal);
        for index in current.map_or(0..self.devices.len(), |index| index..index + 1) {
            self.devices[index].is_lost = true;
            if let Some(context) = self.devices[index].primary {
                self.fail_context(context, Failure::DeviceLost.error());
            }
        }
    }
}
