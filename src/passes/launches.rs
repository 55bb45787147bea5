//! What a compilation knows of its kernels' launches, and what it has made of that.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::panics::lock;
use crate::launch::Outline;
use crate::options::guards::{Guard, LoopTrips};

/// The register of the marks that count loops. See [`Launches::is_counting`].
pub const COUNTER: &str = "heddle_count";

/// Maps are by a kernel's name in the PTX.
#[derive(Default)]
pub struct Launches {
    /// Some of its launches may be of another module's kernels.
    pub outline: Outline,
    /// The build is only for the emulator to count trips with. In place of getting a version, a kernel moves 2n
    /// to [`COUNTER`] as it enters its loop n, and 2n + 1 in each trip.
    pub is_counting: bool,
    /// What such a build has shown.
    pub trips: BTreeMap<String, LoopTrips>,
    /// A kernel's estimated time with its versions, over that without, where that has been found out.
    pub estimates: BTreeMap<String, f64>,
    versions: Mutex<BTreeMap<String, Vec<Version>>>,
    doubtful: Mutex<BTreeMap<String, Version>>,
}

/// A fast version that a kernel has got.
#[derive(Clone)]
pub struct Version {
    pub guard: Guard,
    /// Its work and the guard's, over that of the general code, by a count of the IR's instructions.
    pub work: f64,
    /// A guard with every value that changes its code at all.
    pub strongest: Guard,
}

impl Launches {
    pub(super) fn record(&self, kernel: String, versions: Vec<Version>) {
        lock(&self.versions).insert(kernel, versions);
    }

    pub(super) fn propose(&self, kernel: String, version: Option<Version>) {
        lock(&self.doubtful).extend(version.map(|version| (kernel, version)));
    }

    /// The versions, and for a kernel with none, one that saves too few instructions to be made unless the estimate speaks for it.
    pub fn proposals(&self) -> BTreeMap<String, Vec<Version>> {
        let doubtful = lock(&self.doubtful).clone().into_iter();
        doubtful.map(|(kernel, version)| (kernel, vec![version])).chain(self.versions()).collect()
    }

    /// Of the kernels that have got any.
    pub fn versions(&self) -> BTreeMap<String, Vec<Version>> {
        lock(&self.versions).clone()
    }
}
