//! The views, and the panes within one.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    Overview,
    Nodes,
    History,
    Runs,
    Users,
    Free,
}

impl View {
    pub const ALL: [Self; 6] =
        [Self::Overview, Self::Nodes, Self::History, Self::Runs, Self::Users, Self::Free];
}

/// Which of a view's lists has the keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pane {
    /// The jobs, in the overview.
    Main,
    /// The partitions in the overview, the accounts among the users, and the grid of a run.
    Other,
}
