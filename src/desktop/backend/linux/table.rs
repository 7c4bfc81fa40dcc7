//! Reading a table by row and column. Its children cannot be listed: a sheet claims two billion.

use super::bus::{self, At, COMPONENT, Object, TABLE, Toolkit, at, call};
use super::walk::{Inherited, MAX_NODES, Walk};
use crate::desktop::backend::BackendError;
use crate::desktop::tree::{Handle, Node, Role, States, identity};
use atspi::CoordType;
use atspi::proxy::accessible::AccessibleProxy;
use atspi::proxy::table::TableProxy;
use futures::future::try_join_all;
use std::ops::Range;

/// The rows and columns that are read around those in view.
const ROWS: i32 = 50;
const COLUMNS: i32 = 30;
/// A table with this many columns is a spreadsheet. What is read of one, at first and in a search.
const SHEET: i32 = 256;
const SHEET_IN_VIEW: (i32, i32) = (30, 12);
const SHEET_SEARCHED: (i32, i32) = (200, 26);
/// Stands for the headers in place of a row's number.
const HEADERS: i32 = -1;

/// The handle of a cell that its toolkit makes again whenever it is asked for.
fn by_place((owner, path): At<'_>, row: i32, column: i32) -> Handle {
    format!("{owner} {path} {row} {column}").into()
}

impl Walk<'_> {
    fn remakes_cells(&self) -> bool {
        self.peer.is_gtk2 || matches!(self.peer.toolkit, Toolkit::Qt | Toolkit::Java)
    }

    fn cell_handle(&self, table: At<'_>, row: i32, column: i32, cell: &Object) -> Handle {
        if self.remakes_cells() { by_place(table, row, column) } else { bus::handle(cell) }
    }

    /// Its headers and rows, and how many rows were left. `None` if it is no table after all.
    pub async fn table(
        &self,
        object: &Object,
        below: Inherited,
    ) -> Result<Option<(Vec<Node>, usize)>, BackendError> {
        let peer = self.peer;
        let this = at(object);
        let size = tokio::try_join!(
            call!(peer, this, TableProxy.n_rows()),
            call!(peer, this, TableProxy.n_columns())
        )?;
        let (Some(height @ 0..), Some(width @ 1..)) = size else { return Ok(None) };
        if width >= SHEET {
            let (rows, columns) = if below.deep { SHEET_SEARCHED } else { SHEET_IN_VIEW };
            let (top, left) = self.corner(this).await?;
            let cells =
                self.sheet(object, top..height.min(top + rows), left..width.min(left + columns), below);
            return Ok(Some((cells.await?, (height - rows).max(0) as usize)));
        }
        let columns = width.min(COLUMNS);
        let top = if height > ROWS { self.corner(this).await?.0.min(height - ROWS) } else { 0 };
        let near = top..height.min(top + ROWS);
        let rows = if below.deep { 0..height.min(MAX_NODES as i32 / columns) } else { near.clone() };
        // Swing gives one object for all headers, with any one's name. Their names are labels beside the table.
        let with_headers = if peer.toolkit == Toolkit::Java { 0 } else { columns };
        let headers = (0..with_headers).map(|column| async move {
            let Some(header) = peer.cell(this, HEADERS, column).await? else { return Ok(None) };
            let handle = self.cell_handle(this, HEADERS, column, &header);
            Ok::<_, BackendError>(self.node(&header, below).await?.map(|node| Node { handle, ..node }))
        });
        let mut nodes: Vec<Node> = try_join_all(headers).await?.into_iter().flatten().collect();
        nodes.retain(|header| !header.states.offscreen && !header.name.is_empty());
        nodes.iter_mut().for_each(|header| header.role = Role::Header);
        let read = rows.clone().map(|row| self.row(this, row, columns, near.contains(&row), below));
        let mut read: Vec<Node> = try_join_all(read).await?.into_iter().flatten().collect();
        if self.remakes_cells() {
            identity::by_content(&bus::handle(object), &mut read);
        }
        nodes.extend(read);
        Ok(Some((nodes, height as usize - rows.len())))
    }

    /// The first row and column in view.
    async fn corner(&self, table: At<'_>) -> Result<(i32, i32), BackendError> {
        let peer = self.peer;
        let Some(area) = peer.extents(table).await? else { return Ok((0, 0)) };
        // The second point is below any header.
        for (down, rows_above) in [(4, 0), (50, 2)] {
            let point = (area.x + 8, area.y + down, CoordType::Screen);
            if let Some(cell) = peer.call_lenient(table, COMPONENT, "GetAccessibleAtPoint", &point).await?
                && !bus::is_null(&cell)
                && let Some(index @ 0..) =
                    call!(peer, at(&cell), AccessibleProxy.get_index_in_parent()).await?
                && let Some(row @ 0..) = call!(peer, table, TableProxy.get_row_at_index(index)).await?
            {
                let column: Option<i32> = call!(peer, table, TableProxy.get_column_at_index(index)).await?;
                return Ok(((row - rows_above).max(0), column.unwrap_or(0).max(0)));
            }
        }
        Ok((0, 0))
    }

    async fn row(
        &self,
        table: At<'_>,
        row: i32,
        columns: i32,
        near: bool,
        below: Inherited,
    ) -> Result<Option<Node>, BackendError> {
        let cells = (0..columns).map(|column| async move {
            let Some(cell) = self.peer.cell(table, row, column).await? else { return Ok(None) };
            // Far from view a name is enough, which spares most of the calls.
            let name = if near { String::new() } else { self.peer.name(at(&cell)).await? };
            let handle = self.cell_handle(table, row, column, &cell);
            if name.is_empty() {
                let Some(mut node) = self.node(&cell, below).await? else { return Ok(None) };
                if self.peer.is_gtk2 {
                    for (index, part) in node.children.iter_mut().enumerate() {
                        part.handle = format!("{handle} {index}").into();
                    }
                }
                return Ok(Some(Node { handle, ..node }));
            }
            let states = States { offscreen: true, ..States::default() };
            Ok::<_, BackendError>(Some(Node { handle, role: Role::Cell, name, states, ..Node::default() }))
        });
        let cells = try_join_all(cells).await?.into_iter().flatten();
        // A cell that is drawn in parts, such as an icon and a text, has those parts as children.
        let parts = |cell: Node| if cell.children.is_empty() { vec![cell] } else { cell.children };
        let children: Vec<Node> = cells.flat_map(parts).collect();
        let Some(first) = children.first() else { return Ok(None) };
        let states = States { checked: children.iter().any(|cell| cell.states.checked), ..first.states };
        let handle = format!("{} row", first.handle).into();
        Ok(Some(Node { handle, role: Role::Row, states, children, ..Node::default() }))
    }

    /// A sheet makes its cells again when they are asked for, so their handles are their places.
    async fn sheet(
        &self,
        table: &Object,
        rows: Range<i32>,
        columns: Range<i32>,
        below: Inherited,
    ) -> Result<Vec<Node>, BackendError> {
        let places = rows.flat_map(|row| columns.clone().map(move |column| (row, column)));
        let cells = places.map(|(row, column)| async move {
            let Some(cell) = self.peer.cell(at(table), row, column).await? else { return Ok(None) };
            let handle = by_place(at(table), row, column);
            Ok::<_, BackendError>(self.node(&cell, below).await?.map(|node| Node { handle, ..node }))
        });
        Ok(try_join_all(cells).await?.into_iter().flatten().collect())
    }
}

impl bus::AppConnection {
    pub async fn cell(&self, table: At<'_>, row: i32, column: i32) -> Result<Option<Object>, BackendError> {
        let cell = match row {
            HEADERS => self.call_lenient(table, TABLE, "GetColumnHeader", &column).await?,
            _ => self.call_lenient(table, TABLE, "GetAccessibleAt", &(row, column)).await?,
        };
        Ok(cell.filter(|cell| !bus::is_null(cell)))
    }
}
