import java.awt.GridLayout;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import javax.swing.*;

/**
 * A Swing form. Usage: java Stock.java OUTPUT [full]. Save appends a record to OUTPUT, unless it has no item.
 * `full` adds a menu and a table.
 */
public class Stock {
    static int saved;

    static void append(String file, String line) {
        try {
            Files.writeString(Path.of(file), line + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    static void show(String output, boolean full) {
        var item = new JTextField(18);
        var quantity = new JSpinner(new SpinnerNumberModel(1, 0, 999, 1));
        var warehouse = new JComboBox<>(new String[] {"North", "South", "East"});
        var urgent = new JCheckBox("Urgent");
        var save = new JButton("Save");
        var status = new JLabel("Ready");
        save.addActionListener(event -> {
            if (!item.getText().isEmpty()) {
                append(output, "[\"%s\", %s, \"%s\", %s]".formatted(
                        item.getText(), quantity.getValue(), warehouse.getSelectedItem(), urgent.isSelected()));
                status.setText("Saved " + ++saved);
            }
        });
        var frame = new JFrame("Stock");
        frame.setLayout(new GridLayout(0, 2, 4, 4));
        for (var part : new JComponent[] {
            new JLabel("Item"), item, new JLabel("Qty"), quantity, new JLabel("Warehouse"), warehouse, urgent, save, status
        }) {
            frame.add(part);
        }
        if (full) {
            var parts = new javax.swing.table.DefaultTableModel(
                    new Object[][] {{"Nut", "75"}, {"Bolt", "20"}, {"Washer", "8"}}, new String[] {"Part", "Left"});
            var table = new JTable(parts);
            table.setPreferredScrollableViewportSize(new java.awt.Dimension(200, 60));
            frame.add(new JScrollPane(table));
            var menu = new JMenu("File");
            menu.add("Export").addActionListener(event -> append(output, table.getValueAt(0, 1).toString()));
            menu.add("Remove").addActionListener(event -> {
                append(output, table.getValueAt(table.getSelectedRow(), 0).toString());
                parts.removeRow(table.getSelectedRow());
            });
            frame.setJMenuBar(new JMenuBar());
            frame.getJMenuBar().add(menu);
        }
        frame.setDefaultCloseOperation(WindowConstants.EXIT_ON_CLOSE);
        frame.pack();
        frame.setVisible(true);
    }

    public static void main(String[] arguments) {
        SwingUtilities.invokeLater(() -> show(arguments[0], arguments.length > 1));
    }
}
